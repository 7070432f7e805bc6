apiVersion: v1
kind: Service
metadata:
  name: addonctl
  namespace: addonctl-system
  labels:
    app.kubernetes.io/name: addonctl
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics are wanted.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: addonctl
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
