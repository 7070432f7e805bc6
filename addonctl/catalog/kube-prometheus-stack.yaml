# Prometheus, Alertmanager and Grafana, with their operator
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: kube-prometheus-stack
spec:
  namespace: monitoring
  source:
    helm:
      chart: kube-prometheus-stack
      repository: https://prometheus-community.github.io/helm-charts
      version: 88.5.3
  # The Jobs make the admission webhook's certificate, and put its CA into the webhook's configuration.
  hooks: [pre-install, post-install, pre-upgrade, post-upgrade]
  conflictsWith:
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/component: prometheus-operator}}
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: prometheus-operator}}
