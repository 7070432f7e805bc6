# An Ingress and Gateway API controller
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: traefik
spec:
  namespace: traefik
  source:
    helm:
      chart: traefik
      repository: https://traefik.github.io/charts
      version: 41.3.0
  # No conflictsWith: several controllers may run side by side, and a clash of IngressClass blocks anyway.
