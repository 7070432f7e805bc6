# Issues and renews TLS certificates
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: cert-manager
spec:
  namespace: cert-manager
  source:
    helm:
      chart: cert-manager
      repository: oci://quay.io/jetstack/charts
      version: v1.21.1
  values:
    crds: {enabled: true}
  # Its Job ends once the webhook answers, which is what dependent addons wait for.
  hooks: [post-install]
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: cert-manager}}
