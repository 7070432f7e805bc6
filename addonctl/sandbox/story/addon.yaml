apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: velero
spec:
  source:
    helm: {chart: ./chart}
  values:
    bucket: demo
