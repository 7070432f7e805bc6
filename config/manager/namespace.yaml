# It holds the inventories. Deleting it removes no addon, but addonctl then has to adopt them all again.
apiVersion: v1
kind: Namespace
metadata:
  name: addonctl-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
