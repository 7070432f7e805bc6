# An operator for MySQL; needs cert-manager
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: moco
spec:
  namespace: moco-system
  source:
    helm:
      chart: moco
      repository: https://cybozu-go.github.io/moco
      version: 0.26.0
  dependsOn: [cert-manager]
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: moco}}
