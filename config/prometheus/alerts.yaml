# docs/runbook.md says what to do about each. Without the operator, "spec" alone is a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: addonctl
  namespace: addonctl-system
spec:
  groups:
    - name: addonctl
      rules:
        - alert: AddonctlAddonBlocked
          expr: max by (cluster, addon) (addonctl_addon_info{phase="blocked"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.addon }} is blocked on {{ $labels.cluster }}."
        - alert: AddonctlAddonFailed
          expr: max by (cluster, addon) (addonctl_addon_info{phase="failed"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.addon }} fails on {{ $labels.cluster }}."
        - alert: AddonctlAddonStuck
          expr: max by (cluster, addon) (addonctl_addon_info{phase="progressing"})
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.addon }} has been progressing on {{ $labels.cluster }} for 30 minutes."
        - alert: AddonctlOutdatedCRD
          expr: sum by (cluster, addon) (addonctl_resources{status="skipped", reason="outdated"}) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.addon }} uses someone else's outdated CRD on {{ $labels.cluster }}."
        - alert: AddonctlFight
          expr: sum by (addon) (increase(addonctl_drift_repairs_total{result="fight"}[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: "Another writer keeps changing an object of {{ $labels.addon }}."
        - alert: AddonctlRolloutHalted
          expr: max by (fleet, addon) (addonctl_rollout_info{phase="halted"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The rollout of {{ $labels.addon }} to {{ $labels.fleet }} has halted."
        - alert: AddonctlRolledBack
          expr: max by (fleet, addon) (addonctl_fleet_stalled{reason="rolled-back"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "A revision of {{ $labels.addon }} has failed in {{ $labels.fleet }}, and was rolled back."
        - alert: AddonctlStageWaits
          expr: max by (fleet, addon) (addonctl_fleet_stalled{reason="stage-approval"})
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "A stage of {{ $labels.fleet }} waits for an approval of {{ $labels.addon }}."
        - alert: AddonctlRemovalHeld
          expr: max by (fleet, addon) (addonctl_removals_held) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The removal of {{ $labels.addon }} from clusters of {{ $labels.fleet }} waits for an approval."
        - alert: AddonctlFleetInvalid
          expr: max by (fleet) (addonctl_fleet_stalled{reason="invalid"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The Fleet {{ $labels.fleet }}, or one of its addons, is invalid."
        - alert: AddonctlChangeHeld
          expr: >-
            sum by (cluster, addon, reason)
            (addonctl_resources{status="kept", reason=~"values|handover|scale-down|finalizer|owns-data"}) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "A prune or scale-down of {{ $labels.addon }} is held on {{ $labels.cluster }}."
        - alert: AddonctlQueueBacklog
          expr: max by (name) (workqueue_depth{job="addonctl"}) > 100
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The queue {{ $labels.name }} does not drain."
        - alert: AddonctlNoLeader
          expr: >-
            max by (name) (leader_election_master_status{job="addonctl"}) == 0
            or absent(leader_election_master_status{job="addonctl"})
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No replica of addonctl leads."
        - alert: AddonctlReplicaDown
          expr: max by (instance) (up{job="addonctl"}) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} does not answer."
