# With this, "cleanup: deleteUnused" fails on the controller's own cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: addonctl-keeps-crds
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [customresourcedefinitions]
  validations:
    - expression: request.userInfo.username != "system:serviceaccount:addonctl-system:addonctl"
      message: addonctl may not delete CRDs on this cluster
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: addonctl-keeps-crds
spec:
  policyName: addonctl-keeps-crds
  validationActions: [Deny]
