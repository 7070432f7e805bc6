# Backup and restore of a cluster's resources and volumes
apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: velero
spec:
  namespace: velero
  source:
    helm:
      chart: velero
      repository: https://vmware-tanzu.github.io/helm-charts
      version: 12.1.0
  values:
    # addonctl upgrades the CRDs that are its own. The chart's Job would write them whoever owns them.
    upgradeCRDs: false
    # Add your storage here, and its provider's plugin under initContainers.
    configuration:
      backupStorageLocation: []
      volumeSnapshotLocation: []
  conflictsWith:
    # As the chart labels its server, and as "velero install" does.
    - {kind: Deployment, group: apps, labels: {app.kubernetes.io/name: velero}}
    - {kind: Deployment, group: apps, labels: {component: velero}}
