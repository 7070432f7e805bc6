# An operator for PostgreSQL
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: cloudnative-pg
spec:
  namespace: cnpg-system
  source:
    helm:
      chart: cloudnative-pg
      repository: https://cloudnative-pg.github.io/charts
      version: 0.29.0
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: cloudnative-pg}}
