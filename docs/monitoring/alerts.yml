# Alert rules for Prometheus. Scrape every node, with one job for each cluster.
# Only TidegateScrapeFailing depends on the job's name.
# Every node reports what concerns the whole cluster, so those rules alert once for each job.
groups:
  - name: tidegate-nodes
    rules:
      - alert: TidegateNotServing
        expr: max by (job) (tidegate_ready) == 0 or absent(tidegate_ready)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No Tidegate node is ready, or none can be scraped
          description: Start the nodes. If they run, their logs and `tidegate health` say what they wait for.
      - alert: TidegateScrapeFailing
        expr: up{job="tidegate"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that it runs, and that Prometheus's token has not expired.
      - alert: TidegateNodeDown
        expr: max by (job, kind) (tidegate_health_findings{kind="node_down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A member of the cluster is down
          description: "`tidegate cluster status` says which. Start it, or remove it if it is gone for good."
      - alert: TidegateNodeNotReady
        expr: tidegate_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but serves no clients"
          description: "`tidegate health` says whether it has diverged, or what it waits for."
      - alert: TidegateNodeBehind
        expr: tidegate_cluster_lag >= 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is behind the cluster"
          description: Check its disk, its processors and its network.
      - alert: TidegateQuorumAtRisk
        expr: max by (job, kind) (tidegate_health_findings{kind="quorum_at_risk"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of the cluster's stream is down or behind
          description: Bring it back before you stop another. `tidegate health` names it.
      - alert: TidegateQuorumLost
        expr: min by (job, kind) (tidegate_health_findings{kind="quorum_lost"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has no majority, so nothing can be published
          description: Start the replicas that are down, and check the network between them.
      - alert: TidegateClockWrong
        expr: abs(tidegate_clock_ahead_seconds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.instance }} is wrong
          description: Have that machine set its clock by NTP.

  - name: tidegate-publishing
    rules:
      - alert: TidegateDiskFull
        expr: tidegate_health_findings{kind="disk_full"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.instance }} is full, so publishes are refused
          description: Free some space, enlarge the volume, or lower history.max_bytes.
      - alert: TidegateDiskFilling
        expr: tidegate_health_findings{kind="disk_filling"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} is nearly full
          description: Free some space, enlarge the volume, or lower history.max_bytes.
      - alert: TidegateDiskFullSoon
        expr: predict_linear(tidegate_disk_free_bytes[1h], 4 * 3600) < tidegate_disk_reserve_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate the disk of {{ $labels.instance }} is full within four hours
          description: Make sure that history.max_bytes fits the volume, and see what else writes to it.
      - alert: TidegateStoreStalled
        expr: tidegate_health_findings{kind="store_stalled"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store of {{ $labels.instance }} does not finish its writes
          description: Check the disk and the limit on open files. The node's log has the cause.
      - alert: TidegatePublishesRefused
        expr: tidegate_health_findings{kind="publishes_refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses some publishes for lack of room"
          description: "`tidegate health` names the limit."
      - alert: TidegateLimitNear
        expr: tidegate_health_findings{kind="limit_near"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used nine tenths of a limit"
          description: "`tidegate health` names the limit."
      - alert: TidegateCallersRefused
        expr: tidegate_health_findings{kind="callers_refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room for more subscriptions, queries or MQTT sessions"
          description: "`tidegate health` names the limit."
      - alert: TidegateJWKSNoKeys
        expr: tidegate_health_findings{kind="jwks_no_keys"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no key of the identity provider, and refuses its tokens"
          description: Check the service at auth.jwks_url.
      - alert: TidegateJWKSFailing
        expr: tidegate_health_findings{kind="jwks_failing"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot fetch the identity provider's keys"
          description: Check the service at auth.jwks_url.
      - alert: TidegateRightsUnavailable
        expr: tidegate_health_findings{kind="rights_unavailable"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from the back end that grants rights"
          description: Check the service at auth.authorize_url.

  - name: tidegate-consumers
    rules:
      - alert: TidegateConsumerFull
        expr: max by (job, kind) (tidegate_health_findings{kind="consumer_full"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A full consumer makes publishes fail
          description: "`tidegate health` names it. Start a worker or mend its webhook or broker, purge its dead letters, or raise its max_bytes."
      - alert: TidegateConsumerFilling
        expr: max by (job, kind) (tidegate_health_findings{kind="consumer_filling"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A consumer is nearly full
          description: "`tidegate health` names it. Start a worker or mend its webhook or broker, purge its dead letters, or raise its max_bytes."
      - alert: TidegateConsumerNoWorker
        expr: max by (job, kind) (tidegate_health_findings{kind="consumer_no_worker"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A consumer has messages and no worker
          description: "`tidegate health` names it. Start a worker, or delete the consumer."
      - alert: TidegateConsumerStuck
        expr: max by (job, kind) (tidegate_health_findings{kind="consumer_stuck"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A consumer's workers acknowledge nothing
          description: "`tidegate health` names it. Look at the workers' logs."
      - alert: TidegateMessagesDropped
        expr: max by (job, kind) (tidegate_health_findings{kind="messages_dropped"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A consumer has dropped messages
          description: "`tidegate health` names it. See why its workers, webhook or broker do not keep up, or raise its max_bytes or max_age."
      - alert: TidegateDeadLetters
        expr: max by (job, kind) (tidegate_health_findings{kind="dead_letters"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A consumer has new dead letters
          description: "`tidegate health` names it, and `tidegate consumer dead-letters` says why."
      - alert: TidegateBreakerOpen
        expr: max by (job, kind) (tidegate_health_findings{kind="breaker_open"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A consumer cannot deliver to its webhook or broker
          description: "`tidegate health` has the last error. Check the endpoint."
      - alert: TidegateBridgeFailing
        expr: max by (job, bridge) (max_over_time(tidegate_bridge_state{state="failing"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The bridge {{ $labels.bridge }} cannot read from its broker
          description: "`tidegate health` has the last error. Check the broker and the credentials."
      - alert: TidegateBridgeSkipping
        expr: sum by (job, bridge) (increase(tidegate_bridge_skipped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The bridge {{ $labels.bridge }} has skipped records
          description: The console's Bridges page has the reason for each.

  - name: tidegate-settings
    rules:
      - alert: TidegateSettingsDiffer
        expr: max by (job, kind) (tidegate_health_findings{kind="settings_differ"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The nodes' settings differ
          description: "`tidegate cluster status` says in what. Give all nodes the same, and reload them."
      - alert: TidegateReloadFailed
        expr: tidegate_health_findings{kind="reload_failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload its settings"
          description: "`tidegate health` says why. Correct them, and reload again."
      - alert: TidegateCertificateExpiring
        expr: tidegate_health_findings{kind="certificate_expiring"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate of {{ $labels.instance }} expires soon
          description: Renew the files of tls.cert_file and tls.key_file. No restart is needed.
      - alert: TidegateCertificateExpired
        expr: tidegate_certificate_expiry_timestamp_seconds < time()
        labels: {severity: critical}
        annotations:
          summary: The TLS certificate of {{ $labels.instance }} has expired
          description: Renew the files of tls.cert_file and tls.key_file. No restart is needed.
