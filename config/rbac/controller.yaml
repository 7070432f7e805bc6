# What the controller needs for itself, whatever it installs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: addonctl-controller
rules:
  - apiGroups: [addonctl.dev]
    resources: [addons, fleets]
    verbs: [get, list, watch]
  - apiGroups: [addonctl.dev]
    resources: [addons/status, fleets/status]
    verbs: [patch]
  - apiGroups: [addonctl.dev]
    resources: [clusterreports]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # What the guards read before a delete.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io, apiregistration.k8s.io, autoscaling]
    resources:
      - customresourcedefinitions
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - apiservices
      - horizontalpodautoscalers
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: addonctl-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: addonctl-controller}
subjects:
  - {kind: ServiceAccount, name: addonctl, namespace: addonctl-system}
---
# Inventories, rollout records and Leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: addonctl-records
  namespace: addonctl-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: addonctl-records
  namespace: addonctl-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: addonctl-records}
subjects:
  - {kind: ServiceAccount, name: addonctl, namespace: addonctl-system}
