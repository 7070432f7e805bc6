# Istio's control plane; needs istio-base
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: istiod
spec:
  namespace: istio-system
  source:
    helm:
      chart: istiod
      repository: https://istio-release.storage.googleapis.com/charts
      version: 1.30.3
  # The webhook of istio-base calls this addon's Service, so disable the two together.
  dependsOn: [istio-base]
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app: istiod}}
