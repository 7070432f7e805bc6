# Decrypts Secrets that are kept in Git
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: sealed-secrets
spec:
  namespace: kube-system
  source:
    helm:
      chart: sealed-secrets
      repository: https://bitnami-labs.github.io/sealed-secrets
      version: 2.18.5
  values:
    # The name under which kubeseal looks for it.
    fullnameOverride: sealed-secrets-controller
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: sealed-secrets}}
    - {kind: Deployment, group: apps, labels: {name: sealed-secrets-controller}}
