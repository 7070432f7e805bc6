apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - ../manager
  - ../rbac
  # With the Prometheus Operator: a ServiceMonitor and the alerts.
  # - ../prometheus
  # From Kubernetes 1.30: the API server itself refuses the controller's deletes of CRDs.
  # - ../policy
images:
  # Build it from the Dockerfile, and name your own registry here.
  - name: addonctl
    newTag: 0.1.0
