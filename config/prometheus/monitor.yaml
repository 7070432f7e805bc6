apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: addonctl
  namespace: addonctl-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: addonctl
  endpoints:
    - port: metrics
      # addonctl's own "cluster" label must win over one that Prometheus adds.
      honorLabels: true
