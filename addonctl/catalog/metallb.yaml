# Load balancers for clusters on bare metal
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: metallb
spec:
  namespace: metallb-system
  source:
    helm:
      chart: metallb
      repository: https://metallb.github.io/metallb
      version: 0.16.1
  # Its pods use the host's network. Where Pod Security is enforced, the namespace needs the level privileged.
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: metallb}}
    - {kind: Deployment, group: apps, labels: {app: metallb}}
