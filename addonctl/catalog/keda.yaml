# Scales workloads by events
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: keda
spec:
  namespace: keda
  source:
    helm:
      chart: keda
      repository: https://kedacore.github.io/charts
      version: 2.20.2
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: keda-operator}}
