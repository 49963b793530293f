# Unit tests of the alert rules: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy node, a restart and brief troubles alert nobody
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_ready{job="tidegate", instance="b"}', values: 1x4 0x1 1x50}
      - {series: 'up{job="tidegate", instance="b"}', values: 1x4 0 1x50}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="node_down"}', values: 0x4 1x1 0x50}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="quorum_at_risk"}', values: 0x4 1x1 0x50}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="consumer_no_worker"}', values: 1x6 0x50}
      - {series: 'tidegate_disk_free_bytes{job="tidegate", instance="a"}', values: 1e9x60}
      - {series: 'tidegate_disk_reserve_bytes{job="tidegate", instance="a"}', values: 1e8x60}
      - {series: 'tidegate_bridge_skipped_total{job="tidegate", instance="a", bridge="k"}', values: 7x60}
      - {series: 'tidegate_bridge_state{job="tidegate", instance="a", bridge="k", state="failing"}', values: 0x4 1 0x50}
      - {series: 'tidegate_certificate_expiry_timestamp_seconds{job="tidegate", instance="a"}', values: 1e7x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: a node that is down is one alert, however many see it
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_ready{job="tidegate", instance="b"}', values: 1x60}
      - {series: 'up{job="tidegate", instance="c"}', values: 0x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="node_down"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="b", kind="node_down"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="quorum_at_risk"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="b", kind="quorum_at_risk"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidegateNodeDown"}', value: 1}
          - {labels: '{alertname="TidegateQuorumAtRisk"}', value: 1}
          - {labels: '{alertname="TidegateScrapeFailing", instance="c"}', value: 1}

  - name: one node that is cut off is no lost quorum
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_ready{job="tidegate", instance="b"}', values: 0x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="quorum_lost"}', values: 0x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="b", kind="quorum_lost"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidegateNodeNotReady", instance="b"}', value: 1}

  - name: the majority is gone
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 0x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="quorum_lost"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TidegateNotServing"}', value: 1}
          - {labels: '{alertname="TidegateQuorumLost"}', value: 1}

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="tidegate", instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TidegateNotServing"}', value: 1}

  - name: a disk is seen to fill before it is nearly full
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_disk_free_bytes{job="tidegate", instance="a"}', values: 100e9-1e9x60}
      - {series: 'tidegate_disk_reserve_bytes{job="tidegate", instance="a"}', values: 1e8x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="disk_filling"}', values: 0x40 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TidegateDiskFullSoon", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="TidegateDiskFullSoon", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateDiskFilling", instance="a"}', value: 1}

  - name: what is wrong with a node names that node
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_ready{job="tidegate", instance="b"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="b", kind="disk_full"}', values: 0x60}
      - {series: 'tidegate_cluster_lag{job="tidegate", instance="a"}', values: 5000x60}
      - {series: 'tidegate_clock_ahead_seconds{job="tidegate", instance="a"}', values: -9x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="disk_full"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="store_stalled"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="publishes_refused"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="limit_near"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="callers_refused"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="jwks_no_keys"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="jwks_failing"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="rights_unavailable"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="reload_failed"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TidegateDiskFull", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateStoreStalled", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TidegateDiskFull", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateStoreStalled", instance="a"}', value: 1}
          - {labels: '{alertname="TidegatePublishesRefused", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateLimitNear", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateCallersRefused", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateJWKSNoKeys", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateJWKSFailing", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateRightsUnavailable", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateReloadFailed", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateNodeBehind", instance="a"}', value: 1}
          - {labels: '{alertname="TidegateClockWrong", instance="a"}', value: 1}

  - name: losses alert at once, and the rest when it lasts
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="consumer_full"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="consumer_filling"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="consumer_no_worker"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="consumer_stuck"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="messages_dropped"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="dead_letters"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="breaker_open"}', values: 1x40 0x20}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="settings_differ"}', values: 1x40 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="TidegateMessagesDropped"}', value: 1}
          - {labels: '{alertname="TidegateDeadLetters"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TidegateConsumerFull"}', value: 1}
          - {labels: '{alertname="TidegateConsumerFilling"}', value: 1}
          - {labels: '{alertname="TidegateConsumerNoWorker"}', value: 1}
          - {labels: '{alertname="TidegateConsumerStuck"}', value: 1}
          - {labels: '{alertname="TidegateMessagesDropped"}', value: 1}
          - {labels: '{alertname="TidegateDeadLetters"}', value: 1}
          - {labels: '{alertname="TidegateBreakerOpen"}', value: 1}
          - {labels: '{alertname="TidegateSettingsDiffer"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 41m
        exp_samples: []

  - name: a bridge fails although the nodes take turns at it
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_bridge_state{job="tidegate", instance="a", bridge="k", state="failing"}', values: 1 0 0 0 1 0 0}
      - {series: 'tidegate_bridge_state{job="tidegate", instance="b", bridge="k", state="failing"}', values: 0 0 1 0 0 0 1}
      - {series: 'tidegate_bridge_skipped_total{job="tidegate", instance="a", bridge="k"}', values: 0x4 3x2}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidegateBridgeFailing"}', value: 1}
          - {labels: '{alertname="TidegateBridgeSkipping"}', value: 1}

  - name: a certificate runs out
    interval: 1m
    input_series:
      - {series: 'tidegate_ready{job="tidegate", instance="a"}', values: 1x60}
      - {series: 'tidegate_health_findings{job="tidegate", instance="a", kind="certificate_expiring"}', values: 1x30 0x30}
      - {series: 'tidegate_certificate_expiry_timestamp_seconds{job="tidegate", instance="a"}', values: 1800x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TidegateCertificateExpiring", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="TidegateCertificateExpired", instance="a"}', value: 1}
