apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: greeting
spec:
  state: enabled
  source:
    manifests:
      objects:
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: greeting}
          data: {text: hello}
