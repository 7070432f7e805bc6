apiVersion: v1
kind: ServiceAccount
metadata:
  name: addonctl
  namespace: addonctl-system
