# For `promtool test rules`. Each alert is quiet at first, fires for the one subject that has its fault, and ends with it.
rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="windlass", instance="a"}'
        values: 0x20
      - series: 'up{job="windlass", instance="b"}'
        values: 1x4 0x9 1x5
    alert_rule_test:
      - {alertname: WindlassDown, eval_time: 9m, exp_alerts: []}
      - alertname: WindlassDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: windlass, severity: critical}
            exp_annotations: {summary: 'No replica of Windlass answers, so nothing is synced or healed.'}
      - {alertname: WindlassDown, eval_time: 16m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'up{job="windlass", instance="a"}'
        values: 0x19 1x5
      - series: 'up{job="windlass", instance="b"}'
        values: 1x25
      - series: 'up{job="other", instance="c"}'
        values: 0x25
    alert_rule_test:
      - {alertname: WindlassReplicaDown, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassReplicaDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: windlass, instance: a, severity: warning}
            exp_annotations: {summary: 'The replica a does not answer, so there may be none to fail over to.'}
      - {alertname: WindlassReplicaDown, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_leader{job="windlass", instance="a"}'
        values: 1x4 0x15
      - series: 'windlass_leader{job="windlass", instance="b"}'
        values: 0x9 1x10
      - series: 'windlass_info{job="windlass", instance="a", mode="sync"}'
        values: 1x20
      - series: 'windlass_leader{job="trial-windlass"}'
        values: 0x20
      - series: 'windlass_info{job="trial-windlass", mode="observe"}'
        values: 1x90
    alert_rule_test:
      - {alertname: WindlassNoLeader, eval_time: 6m, exp_alerts: []}
      - alertname: WindlassNoLeader
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: windlass, severity: critical}
            exp_annotations: {summary: 'No replica of Windlass holds the Lease.'}
      - {alertname: WindlassNoLeader, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_queue_depth{instance="a", queue="work"}'
        values: 200x19 0x5
      - series: 'windlass_queue_depth{instance="a", queue="status"}'
        values: 900x25
    alert_rule_test:
      - {alertname: WindlassBacklog, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassBacklog
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, queue: work, severity: warning}
            exp_annotations: {summary: '200 apps are waiting for a to look at them.'}
      - {alertname: WindlassBacklog, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'argocd_cluster_connection_status{job="windlass", server="north"}'
        values: 0x9 1x5
      - series: 'argocd_cluster_connection_status{job="windlass", server="south"}'
        values: 1x15
      - series: 'argocd_cluster_connection_status{job="argocd-metrics", server="west"}'
        values: 0x15
    alert_rule_test:
      - {alertname: WindlassClusterUnreachable, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassClusterUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, server: north, severity: warning}
            exp_annotations: {summary: 'The API server north does not answer.'}
      - {alertname: WindlassClusterUnreachable, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_api_throttled_total{job="windlass", server="north"}'
        values: 0+10x20 200x10
      - series: 'windlass_api_throttled_total{job="windlass", server="south"}'
        values: 0 7x30
    alert_rule_test:
      - {alertname: WindlassThrottled, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassThrottled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: windlass, server: north, severity: warning}
            exp_annotations: {summary: 'The API server north keeps turning requests away.'}
      - {alertname: WindlassThrottled, eval_time: 27m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_git_failures_total{job="windlass", repo="down", request_type="fetch"}'
        values: 0+1x20 20x20
      - series: 'argocd_git_request_total{job="windlass", repo="down", request_type="fetch"}'
        values: 0+1x41
      - series: 'windlass_git_failures_total{job="windlass", repo="flaky", request_type="fetch"}'
        values: 0+1x41
      - series: 'argocd_git_request_total{job="windlass", repo="flaky", request_type="fetch"}'
        values: 0+10x41
    alert_rule_test:
      - {alertname: WindlassGitFailing, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassGitFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: windlass, repo: down, request_type: fetch, severity: warning}
            exp_annotations: {summary: 'Most fetch requests to down fail, so its apps miss new commits.'}
      - {alertname: WindlassGitFailing, eval_time: 30m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_notifications_total{job="windlass", receiver="chat", outcome="failed"}'
        values: 0x4 1x40
      - series: 'windlass_notifications_total{job="windlass", receiver="hook", outcome="delivered"}'
        values: 0+1x45
    alert_rule_test:
      - {alertname: WindlassNotificationsLost, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassNotificationsLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, receiver: chat, severity: warning}
            exp_annotations: {summary: 'Notifications to chat were given up on.'}
      - {alertname: WindlassNotificationsLost, eval_time: 40m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="shop", project="default", autosync_enabled="true", sync_status="OutOfSync", health_status="Healthy", instance="a"}'
        values: 1x7 stale
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="shop", project="default", autosync_enabled="true", sync_status="OutOfSync", health_status="Healthy", instance="b"}'
        values: _x8 1x11 stale
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="fine", project="default", autosync_enabled="true", sync_status="Synced", health_status="Healthy"}'
        values: 1x25
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="manual", project="default", autosync_enabled="false", sync_status="OutOfSync", health_status="Healthy"}'
        values: 1x25
      - series: 'argocd_app_info{job="argocd-metrics", namespace="argocd", name="theirs", project="default", autosync_enabled="true", sync_status="OutOfSync", health_status="Healthy"}'
        values: 1x25
      - series: 'argocd_app_info{job="trial-windlass", namespace="argocd", name="observed", project="default", autosync_enabled="true", sync_status="OutOfSync", health_status="Healthy"}'
        values: 1x25
      - series: 'windlass_info{job="trial-windlass", mode="observe"}'
        values: 1x90
    alert_rule_test:
      - {alertname: WindlassAppOutOfSync, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassAppOutOfSync
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'The automated app shop stays out of sync.'}
      - {alertname: WindlassAppOutOfSync, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="shop", project="default", autosync_enabled="true", sync_status="Unknown", health_status="Healthy"}'
        values: 1x19 stale
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="fine", project="default", autosync_enabled="true", sync_status="Synced", health_status="Healthy"}'
        values: 1x25
    alert_rule_test:
      - {alertname: WindlassAppUnknown, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassAppUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'The app shop cannot be compared with git.'}
      - {alertname: WindlassAppUnknown, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="shop", project="default", autosync_enabled="true", sync_status="Synced", health_status="Degraded"}'
        values: 1x19 stale
      - series: 'argocd_app_info{job="windlass", namespace="argocd", name="rolling", project="default", autosync_enabled="true", sync_status="Synced", health_status="Progressing"}'
        values: 1x25
    alert_rule_test:
      - {alertname: WindlassAppDegraded, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassAppDegraded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'The app shop is degraded.'}
      - {alertname: WindlassAppDegraded, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'argocd_app_sync_total{job="windlass", namespace="argocd", name="shop", project="default", phase="Failed", dry_run="false"}'
        values: _x5 1x24 2x10
      - series: 'argocd_app_sync_total{job="windlass", namespace="argocd", name="fine", project="default", phase="Succeeded", dry_run="false"}'
        values: 1+1x40
      - series: 'argocd_app_sync_total{job="windlass", namespace="argocd", name="tried", project="default", phase="Failed", dry_run="true"}'
        values: 1+1x40
    alert_rule_test:
      - {alertname: WindlassSyncFailed, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassSyncFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'A sync of the app shop has failed.'}
      - {alertname: WindlassSyncFailed, eval_time: 25m, exp_alerts: []}
      - alertname: WindlassSyncFailed
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'A sync of the app shop has failed.'}
  - interval: 1m
    input_series:
      - series: 'windlass_held_deletions{job="windlass", namespace="argocd", name="shop", project="default"}'
        values: 12x9 0x5
      - series: 'windlass_held_deletions{job="windlass", namespace="argocd", name="fine", project="default"}'
        values: 0x15
    alert_rule_test:
      - {alertname: WindlassDeletionHeld, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassDeletionHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: '12 deletions in the app shop wait for `windlass confirm`.'}
      - {alertname: WindlassDeletionHeld, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_held_changes{job="windlass", namespace="argocd", name="shop", project="default"}'
        values: 1x9 0x5
      - series: 'windlass_held_changes{job="windlass", namespace="argocd", name="fine", project="default"}'
        values: 0x15
    alert_rule_test:
      - {alertname: WindlassChangeHeld, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassChangeHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: warning}
            exp_annotations: {summary: 'A change in the app shop waits for `windlass confirm`.'}
      - {alertname: WindlassChangeHeld, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_drift_open{job="windlass", namespace="argocd", name="shop", project="default", class="Changed"}'
        values: 1x64 0x5
      - series: 'windlass_drift_open{job="windlass", namespace="argocd", name="annotated", project="default", class="Added"}'
        values: 1x70
    alert_rule_test:
      - {alertname: WindlassDriftOpen, eval_time: 59m, exp_alerts: []}
      - alertname: WindlassDriftOpen
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: info}
            exp_annotations: {summary: 'Objects of the app shop were changed in the cluster, and stay so.'}
      - {alertname: WindlassDriftOpen, eval_time: 66m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_policy_restored_total{job="windlass", namespace="argocd", name="shop", project="default"}'
        values: _x5 1x24 2x10
    alert_rule_test:
      - {alertname: WindlassPolicyTampered, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassPolicyTampered
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: critical}
            exp_annotations: {summary: 'Someone changed or deleted the admission policy that protects the app shop.'}
      - {alertname: WindlassPolicyTampered, eval_time: 25m, exp_alerts: []}
      - alertname: WindlassPolicyTampered
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: critical}
            exp_annotations: {summary: 'Someone changed or deleted the admission policy that protects the app shop.'}
  - interval: 1m
    input_series:
      - series: 'argocd_appset_info{job="windlass", namespace="argocd", name="teams", resource_update_status="ErrorOccurred"}'
        values: 1x19 stale
      - series: 'argocd_appset_info{job="windlass", namespace="argocd", name="fine", resource_update_status="ApplicationSetUpToDate"}'
        values: 1x25
    alert_rule_test:
      - {alertname: WindlassSetFailing, eval_time: 14m, exp_alerts: []}
      - alertname: WindlassSetFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: teams, severity: warning}
            exp_annotations: {summary: 'The ApplicationSet teams cannot bring its apps up to date.'}
      - {alertname: WindlassSetFailing, eval_time: 21m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_appset_held_deletions{job="windlass", namespace="argocd", name="teams"}'
        values: 8x9 0x5
      - series: 'windlass_appset_held_deletions{job="windlass", namespace="argocd", name="fine"}'
        values: 0x15
    alert_rule_test:
      - {alertname: WindlassSetDeletionHeld, eval_time: 4m, exp_alerts: []}
      - alertname: WindlassSetDeletionHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: teams, severity: warning}
            exp_annotations: {summary: 'The ApplicationSet teams would delete 8 apps, and waits for `windlass confirm`.'}
      - {alertname: WindlassSetDeletionHeld, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_observed_disagreements{job="windlass", namespace="argocd", name="shop", project="default", about="sync"}'
        values: 1x34 stale
      - series: 'windlass_observed_disagreements{job="windlass", namespace="argocd", name="unsure", project="default", about="doubt"}'
        values: 1x40
    alert_rule_test:
      - {alertname: WindlassDisagreesWithArgoCD, eval_time: 29m, exp_alerts: []}
      - alertname: WindlassDisagreesWithArgoCD
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: windlass, namespace: argocd, name: shop, project: default, severity: info}
            exp_annotations: {summary: 'Windlass and Argo CD see the app shop differently.'}
      - {alertname: WindlassDisagreesWithArgoCD, eval_time: 36m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_machine_drift{job="windlass", cluster="north", class="NoNode"}'
        values: 1x34 0x5
      - series: 'windlass_machine_drift{job="windlass", cluster="booting", class="NoNode"}'
        values: 1x9 0x30
    alert_rule_test:
      - {alertname: WindlassMachineDrift, eval_time: 29m, exp_alerts: []}
      - alertname: WindlassMachineDrift
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: windlass, cluster: north, class: NoNode, severity: warning}
            exp_annotations: {summary: 'The Machines and Nodes of north differ: NoNode.'}
      - {alertname: WindlassMachineDrift, eval_time: 36m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'windlass_nodes_readable{job="windlass", cluster="north"}'
        values: 0x34 1x5
      - series: 'windlass_nodes_readable{job="windlass", cluster="south"}'
        values: 1x40
    alert_rule_test:
      - {alertname: WindlassNodesUnreadable, eval_time: 29m, exp_alerts: []}
      - alertname: WindlassNodesUnreadable
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: windlass, cluster: north, severity: warning}
            exp_annotations: {summary: 'The Nodes of north cannot be read, so their drift goes unseen.'}
      - {alertname: WindlassNodesUnreadable, eval_time: 36m, exp_alerts: []}
  # With no Pod there is no target at all.
  - interval: 1m
    input_series:
      - series: 'up{job="other"}'
        values: 1x10
    alert_rule_test:
      - alertname: WindlassDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'No replica of Windlass answers, so nothing is synced or healed.'}
