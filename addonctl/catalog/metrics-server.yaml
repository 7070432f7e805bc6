# Resource metrics for autoscalers and kubectl top
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: metrics-server
spec:
  namespace: kube-system
  source:
    helm:
      chart: metrics-server
      repository: https://kubernetes-sigs.github.io/metrics-server
      version: 3.13.1
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: metrics-server}}
    - {kind: Deployment, group: apps, labels: {k8s-app: metrics-server}}
