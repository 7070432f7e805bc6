# Deploys applications from Git
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: argo-cd
spec:
  namespace: argocd
  source:
    helm:
      chart: argo-cd
      repository: https://argoproj.github.io/argo-helm
      version: 10.1.1
  # The Job makes the password for Redis. Without it the pods do not start.
  hooks: [pre-install, pre-upgrade]
