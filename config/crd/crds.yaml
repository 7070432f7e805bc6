# Written by "make generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addons.addonctl.dev
spec:
  group: addonctl.dev
  scope: Cluster
  names:
    kind: Addon
    plural: addons
    singular: addon
    categories:
    - addonctl
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Created
      type: integer
      jsonPath: .status.counts.created
    - name: Adopted
      type: integer
      jsonPath: .status.counts.adopted
    - name: Skipped
      type: integer
      jsonPath: .status.counts.skipped
    - name: Kept
      type: integer
      jsonPath: .status.counts.kept
    - name: Version
      type: string
      jsonPath: .status.version
    - name: Revision
      type: string
      jsonPath: .status.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        type: object
        description: 'One addon: a source, and the state that it should be in.'
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
          spec:
            type: object
            description: What to install, and how.
            properties:
              state:
                x-kubernetes-preserve-unknown-fields: true
                description: '`enabled`, `disabled` or `unmanaged`, in any case; `true` and `false` also serve.
                  Absent: unmanaged.'
              namespace:
                type: string
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                description: 'For objects that name none; created if absent. Default: the addon''s name.'
              source:
                type: object
                description: Where the objects come from. Only an enabled addon needs one.
                properties:
                  git:
                    type: object
                    description: The repository in which the path lies.
                    required:
                    - url
                    properties:
                      url:
                        type: string
                        description: As Git takes it. The controller takes only `https://`, `ssh://` and `user@host:path`.
                        pattern: ^[^\x00-\x1f]+$
                      branch:
                        type: string
                        pattern: ^[^-+/\x00-\x20~^:?*\[\\][^\x00-\x20~^:?*\[\\]*$
                        description: A branch, which is followed.
                      tag:
                        type: string
                        pattern: ^[^-+/\x00-\x20~^:?*\[\\][^\x00-\x20~^:?*\[\\]*$
                        description: A tag. If it moves, that is reported and not followed.
                      commit:
                        type: string
                        pattern: ^[0-9a-fA-F]{40}$
                        description: A commit.
                      secretRef:
                        type: object
                        description: Credentials, a CA or `known_hosts`.
                        required:
                        - namespace
                        - name
                        properties:
                          namespace:
                            type: string
                            description: The Secret's namespace.
                            pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          name:
                            type: string
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                  verify:
                    type: object
                    description: For a remote chart or a `.tgz`.
                    required:
                    - secretRef
                    properties:
                      secretRef:
                        type: object
                        description: PGP keyrings for its provenance, or for an OCI chart cosign public keys.
                        required:
                        - namespace
                        - name
                        properties:
                          namespace:
                            type: string
                            description: The Secret's namespace.
                            pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          name:
                            type: string
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                  helm:
                    type: object
                    description: A Helm chart.
                    required:
                    - chart
                    properties:
                      chart:
                        type: string
                        description: A folder, a `.tgz`, an `oci://` address, or a chart's name in `repository`.
                        pattern: ^[^\x00-\x1f]+$
                      repository:
                        type: string
                        pattern: ^(https?|oci)://[^\s/@]+(/\S*)?$
                        description: The chart repository or OCI registry.
                      version:
                        type: string
                        pattern: ^[^\x00-\x1f]+$
                        description: The version of a remote chart. An exact one is downloaded once; a range is
                          resolved on each run.
                      releaseName:
                        type: string
                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                        description: '`.Release.Name` in templates. Default: the addon''s name.'
                      plainHttp:
                        type: boolean
                        description: 'Reach an OCI registry without TLS. Default: only on loopback, when no CA is
                          given.'
                      secretRef:
                        type: object
                        description: Credentials and a CA. Without it, Helm's own credentials are used.
                        required:
                        - namespace
                        - name
                        properties:
                          namespace:
                            type: string
                            description: The Secret's namespace.
                            pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          name:
                            type: string
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                  manifests:
                    type: object
                    description: Plain YAML or JSON.
                    properties:
                      path:
                        type: string
                        pattern: ^[^\x00-\x1f]+$
                        description: A file, or a folder whose `.yaml`, `.yml` and `.json` files are read recursively.
                      url:
                        type: string
                        pattern: ^(https?|oci)://[^\s/@]+(/\S*)?$
                        description: An HTTP or HTTPS address. Needs `sha256`.
                      sha256:
                        type: string
                        pattern: ^[0-9a-fA-F]{64}$
                        description: The checksum of what `url` serves.
                      objects:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: The objects themselves.
                      secretRef:
                        type: object
                        description: Credentials and a CA for `url`.
                        required:
                        - namespace
                        - name
                        properties:
                          namespace:
                            type: string
                            description: The Secret's namespace.
                            pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          name:
                            type: string
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                    x-kubernetes-validations:
                    - rule: '(has(self.path) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.objects) ? 1 : 0) ==
                        1'
                      message: give exactly one of path, url, objects
                  kustomize:
                    type: object
                    description: A Kustomize overlay.
                    required:
                    - path
                    properties:
                      path:
                        type: string
                        description: The folder that holds `kustomization.yaml`.
                        pattern: ^[^\x00-\x1f]+$
                  secretRef:
                    type: object
                    description: The same as `secretRef` inside `git`, `helm` or `manifests`.
                    required:
                    - namespace
                    - name
                    properties:
                      namespace:
                        type: string
                        description: The Secret's namespace.
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      name:
                        type: string
                        description: The Secret's name.
                        pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                x-kubernetes-validations:
                - rule: '(has(self.helm) ? 1 : 0) + (has(self.manifests) ? 1 : 0) + (has(self.kustomize) ? 1 : 0)
                    == 1'
                  message: give exactly one of helm, manifests, kustomize
              values:
                type: object
                description: Values for a Helm chart.
                x-kubernetes-preserve-unknown-fields: true
              valuesFiles:
                type: array
                description: Files of values, beside the document or inside `git`. All other values win.
                items:
                  type: string
                  pattern: ^[^\x00-\x1f]+$
              valuesFrom:
                type: array
                description: Values for a Helm chart, from Secrets and ConfigMaps.
                items:
                  type: object
                  description: Values from the cluster. Later entries win over earlier ones, and `values` over whole
                    documents.
                  properties:
                    secret:
                      type: object
                      description: Read from a Secret.
                      required:
                      - namespace
                      - name
                      properties:
                        namespace:
                          type: string
                          description: The object's namespace.
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        name:
                          type: string
                          description: The object's name.
                          pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                        key:
                          type: string
                          description: The key to read.
                          pattern: ^[^\x00-\x1f]+$
                    configMap:
                      type: object
                      description: Read from a ConfigMap.
                      required:
                      - namespace
                      - name
                      properties:
                        namespace:
                          type: string
                          description: The object's namespace.
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        name:
                          type: string
                          description: The object's name.
                          pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                        key:
                          type: string
                          description: The key to read.
                          pattern: ^[^\x00-\x1f]+$
                    targetPath:
                      type: string
                      pattern: ^([^.\\]|\\.)+(\.([^.\\]|\\.)+)*$
                      description: Set this one value to the key's text, over `values` too. `\.` is a dot inside
                        a key.
                    optional:
                      type: boolean
                      description: Go on when the object or key is absent.
                  x-kubernetes-validations:
                  - rule: '(has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                    message: give exactly one of secret, configMap
              patches:
                type: array
                description: Patches for the rendered objects of any source.
                items:
                  type: object
                  description: A patch in Kustomize's form. Needs the `kustomize` program.
                  required:
                  - patch
                  properties:
                    patch:
                      type: string
                      description: A strategic merge patch or a JSON patch, as text.
                    target:
                      type: object
                      description: 'Default: the object that a strategic merge patch names.'
                      properties:
                        group:
                          type: string
                          description: The API group.
                        version:
                          type: string
                          description: The API version.
                        kind:
                          type: string
                          description: The kind.
                        name:
                          type: string
                          description: A regular expression for the name.
                        namespace:
                          type: string
                          description: A regular expression for the namespace.
                        labelSelector:
                          type: string
                          description: A label selector.
                        annotationSelector:
                          type: string
                          description: An annotation selector.
              images:
                type: array
                description: Rewrites the images of all pod templates.
                items:
                  type: object
                  description: Where to pull images from instead. Tags and digests stay.
                  required:
                  - from
                  - to
                  properties:
                    from:
                      type: string
                      description: The start of an image's full name. The longest match wins.
                      pattern: ^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9.-]+:[0-9]+)(/[a-z0-9][-a-z0-9._]*)*/?$
                    to:
                      type: string
                      description: What takes its place.
                      pattern: ^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9.-]+:[0-9]+)(/[a-z0-9][-a-z0-9._]*)*/?$
              whenEmpty:
                type: string
                description: With `skip`, an empty render means not for this cluster, and prunes nothing.
                enum:
                - error
                - skip
              dependsOn:
                type: array
                description: Addons that must be ready before this one is installed or upgraded, and are removed
                  after it.
                items:
                  type: string
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
              crds:
                type: string
                description: With `external`, no CRD is created, updated or deleted.
                enum:
                - manage
                - external
              cleanup:
                type: string
                description: With `deleteUnused`, disabling also deletes each CRD that addonctl created and that
                  has no resources.
                enum:
                - keep
                - deleteUnused
              hooks:
                type: array
                description: The chart's hook events to run. All others are skipped and reported.
                items:
                  type: string
                  enum:
                  - pre-install
                  - post-install
                  - pre-upgrade
                  - post-upgrade
              conflictsWith:
                type: array
                description: Signs of another installation. A match that is not ours blocks the install.
                items:
                  type: object
                  description: Objects of one kind. A key that is left out matches everything.
                  required:
                  - kind
                  properties:
                    kind:
                      type: string
                      description: The kind.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: The API group; `""` is the core group.
                    namespace:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The namespace.
                    name:
                      type: string
                      pattern: ^[^\x00-\x1f]+$
                      description: The exact name.
                    labels:
                      type: object
                      description: Labels that the object must carry.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
              ignoreFields:
                type: array
                description: Fields to leave to others.
                items:
                  type: object
                  description: Fields that are set when the object is created and left to others from then on.
                  required:
                  - kind
                  - paths
                  properties:
                    kind:
                      type: string
                      description: The kind.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: The API group; `""` is the core group.
                    namespace:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The namespace.
                    name:
                      type: string
                      pattern: ^[^\x00-\x1f]+$
                      description: The exact name.
                    labels:
                      type: object
                      description: Labels that the object must carry.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    paths:
                      type: array
                      description: JSON pointers. `~1` is a slash inside a key, and `*` is every item of a list.
                      items:
                        type: string
                        pattern: ^(/[^/]+)+$
              recreate:
                type: array
                description: Objects to delete and create again when the server rejects their update. Never one
                  that is kept.
                items:
                  type: object
                  description: Objects of one kind. A key that is left out matches everything.
                  required:
                  - kind
                  properties:
                    kind:
                      type: string
                      description: The kind.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: The API group; `""` is the core group.
                    namespace:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The namespace.
                    name:
                      type: string
                      pattern: ^[^\x00-\x1f]+$
                      description: The exact name.
                    labels:
                      type: object
                      description: Labels that the object must carry.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
              alsoRemove:
                type: array
                description: Webhook configurations and APIServices, made at run time, to delete with the Service
                  they point at.
                items:
                  type: object
                  description: Objects of one kind. A key that is left out matches everything.
                  required:
                  - kind
                  properties:
                    kind:
                      type: string
                      description: The kind.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: The API group; `""` is the core group.
                    namespace:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The namespace.
                    name:
                      type: string
                      pattern: ^[^\x00-\x1f]+$
                      description: The exact name.
                    labels:
                      type: object
                      description: Labels that the object must carry.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
              allowDelete:
                type: array
                description: Objects to delete although they are in use, hold others' keys, carry Argo CD's or Flux's
                  keep annotation, or have a finalizer or dependents. It never frees what is kept for another reason,
                  such as a CRD.
                items:
                  type: object
                  description: Objects of one kind. A key that is left out matches everything.
                  required:
                  - kind
                  properties:
                    kind:
                      type: string
                      description: The kind.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: The API group; `""` is the core group.
                    namespace:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The namespace.
                    name:
                      type: string
                      pattern: ^[^\x00-\x1f]+$
                      description: The exact name.
                    labels:
                      type: object
                      description: Labels that the object must carry.
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
              allowCrdDataLoss:
                type: array
                description: CRDs whose update may erase values that stored resources hold.
                items:
                  type: string
                  pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
              maxPrunePercent:
                type: integer
                description: A prune of five or more objects that is over this share of the addon blocks.
                minimum: 0
                maximum: 100
              healthChecks:
                type: array
                description: Checks that an object must pass beside kstatus' rules.
                items:
                  type: object
                  description: CEL over `self`, the live object, for one kind. `metadata`, `spec` and `status` are
                    short for its parts.
                  required:
                  - kind
                  - ready
                  properties:
                    kind:
                      type: string
                      description: The kind to check.
                      pattern: ^[A-Z][A-Za-z0-9]*$
                    group:
                      type: string
                      description: 'The API group. Default: any.'
                    ready:
                      type: string
                      description: True once the object is ready. Reading a field that is not there yet counts as
                        false.
                      minLength: 1
                      maxLength: 4096
                    failed:
                      type: string
                      minLength: 1
                      maxLength: 4096
                      description: True when waiting is of no use.
          status:
            type: object
            description: The addon on the controller's own cluster.
            properties:
              state:
                type: string
                description: The state that the last pass worked to.
              phase:
                type: string
                description: '`ready`, `progressing`, `blocked`, `failed`, `removed` or `unmanaged`.'
              message:
                type: string
                description: What happened, and what to do.
              version:
                type: string
                description: The version of the chart that the cluster last received.
              counts:
                type: object
                description: Complete, whereas the lists are cut short.
                properties:
                  created:
                    type: integer
                    description: Ours, and made by addonctl.
                  adopted:
                    type: integer
                    description: Ours, and made by someone else.
                  skipped:
                    type: integer
                    description: Rendered, and not written.
                  kept:
                    type: integer
                    description: No longer wanted, and not deleted.
              blocking:
                type: array
                items:
                  type: object
                  description: An object that is skipped, kept or blocking.
                  required:
                  - object
                  - reason
                  properties:
                    object:
                      type: string
                      description: As `Kind/namespace/name`.
                    reason:
                      type: string
                      description: The same word as in the CLI and the metrics.
                    message:
                      type: string
                      description: Why.
                description: The first objects that block it.
              skipped:
                type: array
                items:
                  type: object
                  description: An object that is skipped, kept or blocking.
                  required:
                  - object
                  - reason
                  properties:
                    object:
                      type: string
                      description: As `Kind/namespace/name`.
                    reason:
                      type: string
                      description: The same word as in the CLI and the metrics.
                    message:
                      type: string
                      description: Why.
                description: The first skipped objects.
              kept:
                type: array
                items:
                  type: object
                  description: An object that is skipped, kept or blocking.
                  required:
                  - object
                  - reason
                  properties:
                    object:
                      type: string
                      description: As `Kind/namespace/name`.
                    reason:
                      type: string
                      description: The same word as in the CLI and the metrics.
                    message:
                      type: string
                      description: Why.
                description: The first kept objects.
              warnings:
                type: array
                items:
                  type: string
                description: What does not stop a pass, and still needs a look.
              revision:
                type: string
                description: The revision that the cluster last received.
              lastHandledReconcile:
                type: string
                description: The last value of the annotation `addonctl.dev/reconcile` that has been acted on.
              observedGeneration:
                type: integer
                description: The generation that this status speaks of.
              conditions:
                type: array
                description: For `kubectl wait` and kstatus.
                items:
                  type: object
                  description: As kstatus reads it.
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                      description: '`Ready` always; `Reconciling` or `Stalled` only while true.'
                    status:
                      type: string
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                      description: The phase, capitalised.
                    message:
                      type: string
                      description: What happened, and what to do.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation that it speaks of.
            default:
              observedGeneration: -1
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.addonctl.dev
spec:
  group: addonctl.dev
  scope: Cluster
  names:
    kind: Fleet
    plural: fleets
    singular: fleet
    categories:
    - addonctl
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Clusters
      type: integer
      jsonPath: .status.clusters
    - name: Ready
      type: integer
      jsonPath: .status.ready
    - name: Progressing
      type: integer
      jsonPath: .status.progressing
    - name: Blocked
      type: integer
      jsonPath: .status.blocked
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Paused
      type: integer
      jsonPath: .status.paused
    - name: Versions
      type: string
      jsonPath: .status.versions
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        type: object
        description: Addons on many clusters, each toggled by its cluster's own object.
        properties:
          metadata:
            type: object
            properties:
              name:
                type: string
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
          spec:
            type: object
            description: Which clusters, and which addons.
            required:
            - clusters
            properties:
              clusters:
                type: object
                description: The clusters.
                required:
                - provider
                properties:
                  provider:
                    type: string
                    description: '`custom`, or a preset of it. Every other key overrides the preset.'
                    enum:
                    - custom
                    - kkp
                    - cluster-api
                    - secrets
                  selector:
                    type: object
                    description: 'Default: every cluster; for `secrets`, those with the label `addonctl.dev/cluster`.'
                    properties:
                      matchLabels:
                        type: object
                        description: Labels that must all match.
                        additionalProperties:
                          type: string
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      matchExpressions:
                        type: array
                        description: Conditions that must all hold.
                        items:
                          type: object
                          description: One condition on a label.
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                              description: The label.
                              pattern: ^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            operator:
                              type: string
                              description: As in any Kubernetes selector.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            values:
                              type: array
                              description: For `In` and `NotIn`.
                              items:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  namespace:
                    type: string
                    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                    description: Look in this namespace only.
                  apiVersion:
                    type: string
                    pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$
                    description: The cluster objects' group and version.
                  kind:
                    type: string
                    pattern: ^[^\x00-\x1f]+$
                    description: The cluster objects' kind.
                  kubeconfig:
                    type: object
                    description: The Secret with a cluster's kubeconfig.
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: CEL over `cluster` for the Secret's name.
                      namespace:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: 'CEL for its namespace. Default: the cluster object''s.'
                      key:
                        type: string
                        pattern: ^[^\x00-\x1f]+$
                        description: 'The key, as plain text. Default: the first of `kubeconfig`, `value` and `config`
                          that is there.'
                  paused:
                    type: string
                    minLength: 1
                    maxLength: 4096
                    description: 'CEL: true for a cluster that gets no pass.'
                  ready:
                    type: string
                    minLength: 1
                    maxLength: 4096
                    description: 'CEL: true once a cluster can take addons.'
              addons:
                type: array
                description: The addons, each with its toggle.
                items:
                  type: object
                  description: One addon on the fleet's clusters.
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      description: The `Addon`. Its own `state` is ignored here.
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                    stateFrom:
                      type: object
                      description: 'Default: the cluster object''s annotation `addonctl.dev/NAME`.'
                      properties:
                        annotation:
                          type: string
                          pattern: ^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: An annotation of the cluster object.
                        field:
                          type: string
                          pattern: ^([^.\\]|\\.)+(\.([^.\\]|\\.)+)*$
                          description: A field of the cluster object, as keys joined by dots.
                        expression:
                          type: string
                          minLength: 1
                          maxLength: 4096
                          description: CEL over `cluster` that gives a boolean, a state or null.
                      x-kubernetes-validations:
                      - rule: '(has(self.annotation) ? 1 : 0) + (has(self.field) ? 1 : 0) + (has(self.expression)
                          ? 1 : 0) == 1'
                        message: give exactly one of annotation, field, expression
                    default:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'The state where the toggle is absent or null: `enabled` or `unmanaged`.'
                    values:
                      type: object
                      description: Merged over the `Addon`'s values.
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      type: array
                      description: Values from each cluster's own Secrets and ConfigMaps.
                      items:
                        type: object
                        description: As an `Addon`'s `valuesFrom`, and the object may differ from cluster to cluster.
                        properties:
                          secret:
                            type: object
                            description: Read from a Secret.
                            properties:
                              namespace:
                                type: string
                                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                                description: The object's namespace.
                              namespaceFrom:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: CEL over `cluster` for the namespace.
                              name:
                                type: string
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                description: The object's name.
                              nameFrom:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: CEL over `cluster` for the name.
                              key:
                                type: string
                                description: The key to read.
                                pattern: ^[^\x00-\x1f]+$
                          configMap:
                            type: object
                            description: Read from a ConfigMap.
                            properties:
                              namespace:
                                type: string
                                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                                description: The object's namespace.
                              namespaceFrom:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: CEL over `cluster` for the namespace.
                              name:
                                type: string
                                pattern: ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
                                description: The object's name.
                              nameFrom:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: CEL over `cluster` for the name.
                              key:
                                type: string
                                description: The key to read.
                                pattern: ^[^\x00-\x1f]+$
                          targetPath:
                            type: string
                            pattern: ^([^.\\]|\\.)+(\.([^.\\]|\\.)+)*$
                            description: Set this one value to the key's text.
                          optional:
                            type: boolean
                            description: Go on when the object or key is absent, or an expression gives null.
                        x-kubernetes-validations:
                        - rule: '(has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                          message: give exactly one of secret, configMap
                    overrides:
                      type: array
                      description: Each one that matches applies, in order.
                      items:
                        type: object
                        description: What differs on some clusters. Give `selector` or `when`; with both, both must
                          match.
                        properties:
                          selector:
                            type: object
                            description: The clusters, by their objects' labels.
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that must all match.
                                additionalProperties:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              matchExpressions:
                                type: array
                                description: Conditions that must all hold.
                                items:
                                  type: object
                                  description: One condition on a label.
                                  required:
                                  - key
                                  - operator
                                  properties:
                                    key:
                                      type: string
                                      description: The label.
                                      pattern: ^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    operator:
                                      type: string
                                      description: As in any Kubernetes selector.
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                    values:
                                      type: array
                                      description: For `In` and `NotIn`.
                                      items:
                                        type: string
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          when:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            description: CEL over `cluster` that gives true or false.
                          version:
                            type: string
                            pattern: ^[^\x00-\x1f]+$
                            description: Another version, or range, of the addon's remote chart.
                          values:
                            type: object
                            description: Merged over the entry's values.
                            x-kubernetes-preserve-unknown-fields: true
                          patches:
                            type: array
                            description: Applied after the addon's patches.
                            items:
                              type: object
                              description: A patch in Kustomize's form. Needs the `kustomize` program.
                              required:
                              - patch
                              properties:
                                patch:
                                  type: string
                                  description: A strategic merge patch or a JSON patch, as text.
                                target:
                                  type: object
                                  description: 'Default: the object that a strategic merge patch names.'
                                  properties:
                                    group:
                                      type: string
                                      description: The API group.
                                    version:
                                      type: string
                                      description: The API version.
                                    kind:
                                      type: string
                                      description: The kind.
                                    name:
                                      type: string
                                      description: A regular expression for the name.
                                    namespace:
                                      type: string
                                      description: A regular expression for the namespace.
                                    labelSelector:
                                      type: string
                                      description: A label selector.
                                    annotationSelector:
                                      type: string
                                      description: An annotation selector.
                          images:
                            type: array
                            description: Added to the addon's rules. They win a tie.
                            items:
                              type: object
                              description: Where to pull images from instead. Tags and digests stay.
                              required:
                              - from
                              - to
                              properties:
                                from:
                                  type: string
                                  description: The start of an image's full name. The longest match wins.
                                  pattern: ^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9.-]+:[0-9]+)(/[a-z0-9][-a-z0-9._]*)*/?$
                                to:
                                  type: string
                                  description: What takes its place.
                                  pattern: ^(localhost|[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9.-]+:[0-9]+)(/[a-z0-9][-a-z0-9._]*)*/?$
                    valuesFromCluster:
                      type: object
                      description: For each value path, CEL over `cluster`. These win over all other values; null
                        leaves them.
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 4096
              rollout:
                type: object
                description: How changes spread.
                properties:
                  maxInProgress:
                    x-kubernetes-int-or-string: true
                    description: 'How many clusters change at a time: a number, or a share of the enabled ones,
                      rounded up.'
                  maxFailures:
                    type: integer
                    description: The rollout halts once this many clusters, and at least one, fail on the new revision.
                    minimum: 0
                  progressDeadline:
                    type: string
                    description: A cluster that is not ready this long after it got the new revision has failed.
                    pattern: ^([0-9]{1,6}[dhms]){1,4}$
                  onFailure:
                    type: string
                    description: With `rollback`, a rollout that would halt goes back to the last good revision.
                    enum:
                    - halt
                    - rollback
                  stages:
                    type: array
                    description: In order. Clusters that are in none form a last stage.
                    items:
                      type: object
                      description: A group of clusters. A revision reaches it once the stages before it have passed.
                      required:
                      - name
                      properties:
                        name:
                          type: string
                          description: The stage's name.
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        selector:
                          type: object
                          description: 'Its clusters, by their objects'' labels. The first stage that matches wins.
                            Default: all the rest.'
                          properties:
                            matchLabels:
                              type: object
                              description: Labels that must all match.
                              additionalProperties:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            matchExpressions:
                              type: array
                              description: Conditions that must all hold.
                              items:
                                type: object
                                description: One condition on a label.
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    type: string
                                    description: The label.
                                    pattern: ^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  operator:
                                    type: string
                                    description: As in any Kubernetes selector.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  values:
                                    type: array
                                    description: For `In` and `NotIn`.
                                    items:
                                      type: string
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        soak:
                          type: string
                          description: How long its clusters must all stay ready before it passes.
                          pattern: ^([0-9]{1,6}[dhms]){1,4}$
                        approval:
                          type: boolean
                          description: Each revision waits for `approve` before it starts here.
                        windows:
                          type: array
                          description: 'Default: upgrades start at any time.'
                          items:
                            type: object
                            description: A time in which upgrades may start. One that has started goes on after
                              the window has closed.
                            required:
                            - cron
                            - duration
                            properties:
                              cron:
                                type: string
                                description: 'When it opens: minute, hour, day of the month, month and day of the
                                  week.'
                                pattern: ^[^\x00-\x1f]+$
                              duration:
                                type: string
                                description: How long it stays open, in elapsed time.
                                pattern: ^([0-9]{1,6}[dhms]){1,4}$
                              timeZone:
                                type: string
                                description: The time zone of `cron`, by its IANA name.
                                pattern: ^[^\x00-\x1f]+$
                        maxInProgress:
                          x-kubernetes-int-or-string: true
                          description: 'Default: the rollout''s. A share is of this stage''s enabled clusters.'
              removal:
                type: object
                description: 'Default: toggles may remove without limit.'
                required:
                - max
                properties:
                  max:
                    x-kubernetes-int-or-string: true
                    description: A number of clusters, or a share of all that the Fleet selects, rounded up.
                  per:
                    type: string
                    description: How long a removal counts.
                    pattern: ^([0-9]{1,6}[dhms]){1,4}$
          status:
            type: object
            description: Totals over a fleet's `ClusterReport`s.
            properties:
              observedGeneration:
                type: integer
                description: The generation that this status speaks of.
              conditions:
                type: array
                description: For `kubectl wait` and kstatus.
                items:
                  type: object
                  description: As kstatus reads it.
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                      description: '`Ready` always; `Reconciling` or `Stalled` only while true.'
                    status:
                      type: string
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                      description: The phase, capitalised.
                    message:
                      type: string
                      description: What happened, and what to do.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation that it speaks of.
              phase:
                type: string
                description: The worst of its clusters' phases, or `halted`.
              message:
                type: string
                description: Why it is not ready.
              reason:
                type: string
                description: '`invalid` if it cannot be read, or its clusters cannot.'
              warnings:
                type: array
                items:
                  type: string
                description: What stops nothing, and still needs a look.
              clusters:
                type: integer
                description: The clusters that it selects.
              ready:
                type: integer
                description: Clusters whose addons have all reached their state.
              progressing:
                type: integer
                description: Clusters that are on their way.
              blocked:
                type: integer
                description: Clusters with a blocked addon.
              failed:
                type: integer
                description: Clusters with a failed addon, or that cannot be reached.
              paused:
                type: integer
                description: 'Clusters that get no pass: paused, unready or deleting.'
              versions:
                type: string
                description: Each addon's version and revision, in one line.
              lastHandledReconcile:
                type: string
                description: The last value of the annotation `addonctl.dev/reconcile` that has been acted on.
              addons:
                type: array
                description: Its addons.
                items:
                  type: object
                  description: One addon across a fleet.
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      description: The addon.
                    phases:
                      type: object
                      description: The number of clusters in each phase.
                      additionalProperties:
                        type: integer
                    rollout:
                      type: string
                      description: '`complete`, `progressing` or `halted`.'
                    revision:
                      type: string
                      description: The revision that is being rolled out, or that was last.
                    version:
                      type: string
                      description: Its chart's version, overrides aside.
                    versions:
                      type: object
                      additionalProperties:
                        type: integer
                      description: The number of clusters on each chart version.
                    stages:
                      type: array
                      items:
                        type: object
                        description: One stage of one addon's rollout.
                        required:
                        - name
                        properties:
                          name:
                            type: string
                            description: The stage. Empty for the clusters that are in none.
                          clusters:
                            type: integer
                            description: Its enabled clusters.
                          updated:
                            type: integer
                            description: Those that are ready on the rollout's revision.
                          passed:
                            type: boolean
                            description: Whether the rollout has moved on from it.
                      description: For a Fleet that has stages.
                    waiting:
                      type: object
                      description: Unless it only waits for clusters in progress.
                      required:
                      - reason
                      properties:
                        stage:
                          type: string
                          description: The stage.
                        reason:
                          type: string
                          description: '`soak`, `approval`, `window`, or `clusters` if none of the stage''s is ready.'
                        until:
                          type: string
                          description: When the soak ends or the window opens.
                        message:
                          type: string
                          description: The same as a sentence.
                    rolledBackFrom:
                      type: string
                      description: The documents' revision, while a rollback holds it off.
                    lastGoodRevision:
                      type: string
                      description: What clusters get that the rollout has not reached. `lost` if the rollout record
                        was lost.
                    updated:
                      type: integer
                      description: Enabled clusters that are ready on `revision`.
                    failed:
                      type: array
                      items:
                        type: string
                      description: The first clusters that fail on `revision`.
                    held:
                      type: integer
                      description: The number of clusters whose removal waits for `approve`.
                    reasons:
                      type: array
                      items:
                        type: string
                      description: 'Why it needs a person: `halted`, `approval`, `stage-approval`, `rolled-back`,
                        `invalid`.'
            default:
              observedGeneration: -1
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterreports.addonctl.dev
spec:
  group: addonctl.dev
  scope: Cluster
  names:
    kind: ClusterReport
    plural: clusterreports
    singular: clusterreport
    categories:
    - addonctl
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Fleet
      type: string
      jsonPath: .status.fleets[0]
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.ready
    - name: Versions
      type: string
      jsonPath: .status.versions
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        type: object
        description: How a fleet's cluster stands. The controller writes it, and reads only its annotations.
        properties:
          status:
            type: object
            description: One cluster of a fleet.
            properties:
              cluster:
                type: string
                description: The platform's object.
              id:
                type: string
                description: The UID of its `kube-system`, which tells whether two objects are one cluster.
              fleets:
                type: array
                description: The fleets that select it.
                items:
                  type: string
              phase:
                type: string
                description: The worst of its addons' phases, or `paused`, `unready`, `deleting` or `unreachable`.
              message:
                type: string
                description: Why it is not ready.
              ready:
                type: string
                description: How many of its enabled and disabled addons have reached their state, of how many.
              versions:
                type: string
                description: Each enabled addon's version and revision, in one line.
              lastHandledReconcile:
                type: string
                description: The last value of the annotation `addonctl.dev/reconcile` that has been acted on.
              addons:
                type: array
                description: Its addons.
                items:
                  type: object
                  description: One addon on a fleet's cluster.
                  required:
                  - name
                  properties:
                    state:
                      type: string
                      description: The state that the last pass worked to.
                    phase:
                      type: string
                      description: '`ready`, `progressing`, `blocked`, `failed`, `removed` or `unmanaged`.'
                    message:
                      type: string
                      description: What happened, and what to do.
                    version:
                      type: string
                      description: The version of the chart that the cluster last received.
                    counts:
                      type: object
                      description: Complete, whereas the lists are cut short.
                      properties:
                        created:
                          type: integer
                          description: Ours, and made by addonctl.
                        adopted:
                          type: integer
                          description: Ours, and made by someone else.
                        skipped:
                          type: integer
                          description: Rendered, and not written.
                        kept:
                          type: integer
                          description: No longer wanted, and not deleted.
                    blocking:
                      type: array
                      items:
                        type: object
                        description: An object that is skipped, kept or blocking.
                        required:
                        - object
                        - reason
                        properties:
                          object:
                            type: string
                            description: As `Kind/namespace/name`.
                          reason:
                            type: string
                            description: The same word as in the CLI and the metrics.
                          message:
                            type: string
                            description: Why.
                      description: The first objects that block it.
                    skipped:
                      type: array
                      items:
                        type: object
                        description: An object that is skipped, kept or blocking.
                        required:
                        - object
                        - reason
                        properties:
                          object:
                            type: string
                            description: As `Kind/namespace/name`.
                          reason:
                            type: string
                            description: The same word as in the CLI and the metrics.
                          message:
                            type: string
                            description: Why.
                      description: The first skipped objects.
                    kept:
                      type: array
                      items:
                        type: object
                        description: An object that is skipped, kept or blocking.
                        required:
                        - object
                        - reason
                        properties:
                          object:
                            type: string
                            description: As `Kind/namespace/name`.
                          reason:
                            type: string
                            description: The same word as in the CLI and the metrics.
                          message:
                            type: string
                            description: Why.
                      description: The first kept objects.
                    warnings:
                      type: array
                      items:
                        type: string
                      description: What does not stop a pass, and still needs a look.
                    name:
                      type: string
                      description: The addon.
                    fleet:
                      type: string
                      description: The fleet that toggles it.
                    revision:
                      type: string
                      description: The revision that `phase` speaks of.
                    running:
                      type: string
                      description: The revision that the cluster last received. `version` is of this one.
                    stage:
                      type: string
                      description: The cluster's stage in that fleet.
                    installed:
                      type: boolean
                      description: Whether a first apply has completed, if that is known.
