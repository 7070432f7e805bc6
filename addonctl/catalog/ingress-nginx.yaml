# The NGINX Ingress controller; retired upstream, with no fixes since March 2026
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: ingress-nginx
spec:
  namespace: ingress-nginx
  source:
    helm:
      chart: ingress-nginx
      repository: https://kubernetes.github.io/ingress-nginx
      version: 4.15.1
  # The Jobs make the admission webhook's certificate. Without them the controller does not start.
  hooks: [pre-install, post-install, pre-upgrade, post-upgrade]
  # No conflictsWith: several controllers may run side by side, and a clash of IngressClass blocks anyway.
