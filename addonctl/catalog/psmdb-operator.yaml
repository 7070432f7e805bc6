# Percona's operator for MongoDB
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: psmdb-operator
spec:
  namespace: psmdb
  source:
    helm:
      chart: psmdb-operator
      repository: https://percona.github.io/percona-helm-charts
      version: 1.22.0
  # One operator for each namespace is a usual set-up, so only one in this namespace conflicts.
  conflictsWith:
    - {kind: Deployment, group: apps, namespace: psmdb, labels: {app.kubernetes.io/name: psmdb-operator}}
