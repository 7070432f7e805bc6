# Restarts workloads when their ConfigMaps or Secrets change
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: reloader
spec:
  namespace: reloader
  source:
    helm:
      chart: reloader
      repository: https://stakater.github.io/stakater-charts
      version: 2.2.16
