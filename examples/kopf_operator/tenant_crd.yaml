apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.platform.example.com
spec:
  group: platform.example.com
  scope: Cluster
  names: {kind: Tenant, plural: tenants}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [kubeconfigSecret]
              properties:
                kubeconfigSecret:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                # No default: absent must stay different from false.
                backup: {type: boolean}
                paused: {type: boolean}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
