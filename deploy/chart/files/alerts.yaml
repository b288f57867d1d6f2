# Prometheus alert rules. docs/operations.md says what to do about each.
#
# Argo CD exports `argocd_*` too, so ours are told apart by "windlass" in the name of the scrape job.
groups:
  - name: windlass
    rules:
      - alert: WindlassDown
        expr: |
          max by (job, namespace) (up{job=~".*windlass.*"}) == 0
          or absent(up{job=~".*windlass.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No replica of Windlass answers, so nothing is synced or healed.'
      - alert: WindlassReplicaDown
        expr: |
          up{job=~".*windlass.*"} == 0
          and on (job, namespace) up{job=~".*windlass.*"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The replica {{ $labels.instance }} does not answer, so there may be none to fail over to.'
      # An observer never leads.
      - alert: WindlassNoLeader
        expr: |
          max by (job, namespace) (windlass_leader) == 0
          and on (job, namespace) windlass_info{mode="sync"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No replica of Windlass holds the Lease.'
      - alert: WindlassBacklog
        expr: windlass_queue_depth{queue="work"} > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} apps are waiting for {{ $labels.instance }} to look at them.'
      - alert: WindlassClusterUnreachable
        expr: min by (job, server) (argocd_cluster_connection_status{job=~".*windlass.*"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The API server {{ $labels.server }} does not answer.'
      - alert: WindlassThrottled
        expr: sum by (job, server) (rate(windlass_api_throttled_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The API server {{ $labels.server }} keeps turning requests away.'
      # Retries are up to five minutes apart.
      - alert: WindlassGitFailing
        expr: |
          sum by (job, repo, request_type) (increase(windlass_git_failures_total[12m]))
          / sum by (job, repo, request_type) (increase(argocd_git_request_total[12m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Most {{ $labels.request_type }} requests to {{ $labels.repo }} fail, so its apps miss new commits.'
      - alert: WindlassNotificationsLost
        expr: sum by (job, receiver) (increase(windlass_notifications_total{outcome!="delivered"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Notifications to {{ $labels.receiver }} were given up on.'
  - name: windlass-apps
    rules:
      # The `max by` in these keeps an alert going when its app moves to another replica.
      - alert: WindlassAppOutOfSync
        expr: |
          max by (job, namespace, name, project) (
            argocd_app_info{job=~".*windlass.*", autosync_enabled="true", sync_status="OutOfSync"}
          ) unless on (job) windlass_info{mode="observe"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The automated app {{ $labels.name }} stays out of sync.'
      - alert: WindlassAppUnknown
        expr: |
          max by (job, namespace, name, project) (argocd_app_info{job=~".*windlass.*", sync_status="Unknown"})
          unless on (job) windlass_info{mode="observe"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The app {{ $labels.name }} cannot be compared with git.'
      - alert: WindlassAppDegraded
        expr: |
          max by (job, namespace, name, project) (argocd_app_info{job=~".*windlass.*", health_status="Degraded"})
          unless on (job) windlass_info{mode="observe"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The app {{ $labels.name }} is degraded.'
      # The series starts at 1, which `increase` alone would miss.
      - alert: WindlassSyncFailed
        expr: |
          count by (job, namespace, name, project) (
            increase(argocd_app_sync_total{job=~".*windlass.*", phase=~"Failed|Error", dry_run="false"}[15m]) > 0
            or argocd_app_sync_total{job=~".*windlass.*", phase=~"Failed|Error", dry_run="false"}
            unless last_over_time(argocd_app_sync_total[6h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: 'A sync of the app {{ $labels.name }} has failed.'
      - alert: WindlassDeletionHeld
        expr: |
          max by (job, namespace, name, project) (windlass_held_deletions) > 0
          unless on (job) windlass_info{mode="observe"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} deletions in the app {{ $labels.name }} wait for `windlass confirm`.'
      - alert: WindlassChangeHeld
        expr: |
          max by (job, namespace, name, project) (windlass_held_changes) > 0
          unless on (job) windlass_info{mode="observe"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A change in the app {{ $labels.name }} waits for `windlass confirm`.'
      - alert: WindlassDriftOpen
        expr: |
          sum by (job, namespace, name, project) (windlass_drift_open{class!="Added"}) > 0
          unless on (job) windlass_info{mode="observe"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'Objects of the app {{ $labels.name }} were changed in the cluster, and stay so.'
      - alert: WindlassPolicyTampered
        expr: |
          count by (job, namespace, name, project) (
            increase(windlass_policy_restored_total[15m]) > 0
            or windlass_policy_restored_total unless last_over_time(windlass_policy_restored_total[6h] offset 15m)
          )
        labels: {severity: critical}
        annotations:
          summary: 'Someone changed or deleted the admission policy that protects the app {{ $labels.name }}.'
      - alert: WindlassSetFailing
        expr: |
          max by (job, namespace, name) (
            argocd_appset_info{job=~".*windlass.*", resource_update_status!~"ApplicationSetUpToDate|DeletionsHeld|"}
          ) unless on (job) windlass_info{mode="observe"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The ApplicationSet {{ $labels.name }} cannot bring its apps up to date.'
      - alert: WindlassSetDeletionHeld
        expr: |
          max by (job, namespace, name) (windlass_appset_held_deletions) > 0
          unless on (job) windlass_info{mode="observe"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The ApplicationSet {{ $labels.name }} would delete {{ $value }} apps, and waits for `windlass confirm`.'
      # Only in observe mode.
      - alert: WindlassDisagreesWithArgoCD
        expr: count by (job, namespace, name, project) (windlass_observed_disagreements{about!="doubt"} > 0)
        for: 30m
        labels: {severity: info}
        annotations:
          summary: 'Windlass and Argo CD see the app {{ $labels.name }} differently.'
  - name: windlass-machines
    rules:
      - alert: WindlassMachineDrift
        expr: max by (job, namespace, cluster, class) (windlass_machine_drift) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The Machines and Nodes of {{ $labels.cluster }} differ: {{ $labels.class }}.'
      - alert: WindlassNodesUnreadable
        expr: max by (job, namespace, cluster) (windlass_nodes_readable) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The Nodes of {{ $labels.cluster }} cannot be read, so their drift goes unseen.'
