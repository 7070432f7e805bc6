apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The catalog's kube-prometheus-stack selects monitors and rules by this label. Change it if yours has another name.
labels:
  - pairs: {release: kube-prometheus-stack}
resources:
  - monitor.yaml
  - alerts.yaml
