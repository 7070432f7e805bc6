# Keeps DNS records for Services and Ingresses
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: external-dns
spec:
  namespace: external-dns
  source:
    helm:
      chart: external-dns
      repository: https://kubernetes-sigs.github.io/external-dns
      version: 1.21.1
  values:
    # Add your provider and its credentials here, and a txtOwnerId that no other cluster has.
    # With "sync", it would also delete records.
    policy: upsert-only
