apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The controller as three shards. To change their number, change both threes below.
resources:
  - ../default
patches:
  - target: {kind: Deployment, name: addonctl}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: StatefulSet}
      - {op: replace, path: /spec/replicas, value: 3}
      - {op: add, path: /spec/serviceName, value: addonctl}
      - {op: add, path: /spec/podManagementPolicy, value: Parallel}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--shard=$(POD_INDEX)/3"}
      - op: add
        path: /spec/template/spec/containers/0/env
        value:
          - name: POD_INDEX
            valueFrom:
              fieldRef:
                fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
