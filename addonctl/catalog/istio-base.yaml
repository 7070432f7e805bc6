# Istio's CRDs and default validating webhook
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: istio-base
spec:
  namespace: istio-system
  source:
    helm:
      chart: base
      repository: https://istio-release.storage.googleapis.com/charts
      version: 1.30.3
