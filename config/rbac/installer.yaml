# Addons bring CRDs, roles and webhooks, so installing any addon takes cluster-admin.
# Whoever may create an Addon has these rights too. docs/rbac.md shows how to narrow them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: addonctl-installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: addonctl, namespace: addonctl-system}
