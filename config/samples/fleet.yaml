# Each KKP cluster's annotation addonctl.dev/greeting says enabled or disabled. Without it, nothing happens.
apiVersion: addonctl.dev/v1alpha1
kind: Fleet
metadata:
  name: user-clusters
spec:
  clusters: {provider: kkp}
  addons:
    - name: greeting
  rollout: {maxInProgress: 10%, maxFailures: 1}
