# promtool test rules dashboards/check/alerts_test.yml
rule_files: [../alerts.yml]
tests:
  - name: the writer's lag alerts only beyond its delay
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="a:9400"}', values: 900x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="b:9400"}', values: 900x60}
      - {series: 'jrnsync_lag_seconds{subscription="shop",instance="a:9400"}', values: 1100x9 1260x20}
      - {series: 'jrnsync_lag_seconds{subscription="shop",instance="b:9400"}', values: 1100x9 1260x20}
    alert_rule_test:
      - {alertname: JrnsyncLagging, eval_time: 11m, exp_alerts: []}
      - alertname: JrnsyncLagging
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: committed work is overdue by 6m 0s"
              runbook_url: docs/monitoring.md#jrnsynclagging

  - name: a silent source alerts although lag is 0
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_lag_seconds{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_source_silence_seconds{subscription="shop",instance="a:9400"}', values: 0+60x20}
      - {series: 'jrnsync_source_silence_seconds{subscription="shop",instance="b:9400"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: JrnsyncSourceSilent, eval_time: 11m, exp_alerts: []}
      - {alertname: JrnsyncLagging, eval_time: 12m, exp_alerts: []}
      - alertname: JrnsyncSourceSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: nothing has come from the source for 12m 0s"
              runbook_url: docs/monitoring.md#jrnsyncsourcesilent

  - name: a halt alerts with its reason, until it is over
    interval: 1m
    input_series:
      - {series: 'jrnsync_halt_reason{subscription="shop",instance="a:9400",reason="gap"}', values: 0 1 1 0}
      - {series: 'jrnsync_halt_reason{subscription="shop",instance="a:9400",reason="maps"}', values: 0x3}
    alert_rule_test:
      - {alertname: JrnsyncHalted, eval_time: 1m, exp_alerts: []}
      - alertname: JrnsyncHalted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop, instance: "a:9400", reason: gap}
            exp_annotations:
              summary: "shop: an operator must act (gap)"
              runbook_url: docs/monitoring.md#jrnsynchalted
      - {alertname: JrnsyncHalted, eval_time: 3m, exp_alerts: []}

  - name: an outage of the replica alerts, and a quick failover does not
    interval: 1m
    input_series:
      - {series: 'jrnsync_target_up{subscription="shop",instance="a:9400"}', values: 1 0 0 1 0 0 0}
    alert_rule_test:
      - {alertname: JrnsyncReplicaUnreachable, eval_time: 2m, exp_alerts: []}
      - {alertname: JrnsyncReplicaUnreachable, eval_time: 5m, exp_alerts: []}
      - alertname: JrnsyncReplicaUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: a:9400 cannot reach the replica"
              runbook_url: docs/monitoring.md#jrnsyncreplicaunreachable

  - name: the writer's stale tables alert at once, and unproven ones after time for a load
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_stale_tables{subscription="shop",instance="a:9400"}', values: 0 0 1x58}
      - {series: 'jrnsync_stale_tables{subscription="shop",instance="b:9400"}', values: 0 0 1x58}
      - {series: 'jrnsync_unproven_tables{subscription="shop",instance="a:9400"}', values: 2x60}
      - {series: 'jrnsync_unproven_tables{subscription="shop",instance="b:9400"}', values: 2x60}
    alert_rule_test:
      - {alertname: JrnsyncTablesStale, eval_time: 1m, exp_alerts: []}
      - alertname: JrnsyncTablesStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: stale tables, whose changes are not applied: 1"
              runbook_url: docs/monitoring.md#jrnsynctablesstale
      - {alertname: JrnsyncTablesUnproven, eval_time: 29m, exp_alerts: []}
      - alertname: JrnsyncTablesUnproven
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: unproven tables, whose rows may be missing or wrong: 2"
              runbook_url: docs/monitoring.md#jrnsynctablesunproven

  - name: a cycle alerts when it has been open for an hour beyond the delay
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="a:9400"}', values: 900x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="b:9400"}', values: 900x60}
      - {series: 'jrnsync_oldest_open_cycle_seconds{subscription="shop",instance="a:9400"}', values: 3900+60x60}
      - {series: 'jrnsync_oldest_open_cycle_seconds{subscription="shop",instance="b:9400"}', values: 3900+60x60}
    alert_rule_test:
      - {alertname: JrnsyncCycleOpenTooLong, eval_time: 15m, exp_alerts: []}
      - alertname: JrnsyncCycleOpenTooLong
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: a commit cycle has been open for 1h 6m 0s"
              runbook_url: docs/monitoring.md#jrnsynccycleopentoolong

  - name: a dead process alerts
    interval: 1m
    input_series:
      - {series: 'up{job="jrnsync",instance="a:9400"}', values: 1 0x9}
      - {series: 'up{job="jrnsync",instance="b:9400"}', values: 1x10}
    alert_rule_test:
      - {alertname: JrnsyncProcessDown, eval_time: 2m, exp_alerts: []}
      - alertname: JrnsyncProcessDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: jrnsync, instance: "a:9400"}
            exp_annotations:
              summary: "a:9400 gives no metrics"
              runbook_url: docs/monitoring.md#jrnsyncprocessdown

  - name: a scrape job that is missing alerts
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - alertname: JrnsyncProcessDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: jrnsync}
            exp_annotations:
              summary: "The job jrnsync gives no metrics"
              runbook_url: docs/monitoring.md#jrnsyncprocessdown

  - name: a standby alerts if the writer vanishes and it does not take over
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x9 stale}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
    alert_rule_test:
      - {alertname: JrnsyncNoWriter, eval_time: 14m, exp_alerts: []}
      - alertname: JrnsyncNoWriter
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, subscription: shop}
            exp_annotations:
              summary: "shop: every monitored process is a standby"
              runbook_url: docs/monitoring.md#jrnsyncnowriter

  - name: a subscriber alerts once, and only beyond the delay
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="a:9400"}', values: 900x60}
      - {series: 'jrnsync_delay_seconds{subscription="shop",instance="b:9400"}', values: 900x60}
      - {series: 'jrnsync_feed_lag_seconds{subscription="shop",instance="a:9400",subscriber="quick"}', values: 2000x60}
      - {series: 'jrnsync_feed_lag_seconds{subscription="shop",instance="a:9400",subscriber="slow"}', values: 3300x60}
      - {series: 'jrnsync_feed_lag_seconds{subscription="shop",instance="b:9400",subscriber="slow"}', values: 3300x60}
    alert_rule_test:
      - {alertname: JrnsyncSubscriberLagging, eval_time: 14m, exp_alerts: []}
      - alertname: JrnsyncSubscriberLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, subscription: shop, instance: "a:9400", subscriber: slow}
            exp_annotations:
              summary: "shop: subscriber slow is behind by 40m 0s"
              runbook_url: docs/monitoring.md#jrnsyncsubscriberlagging

  - name: tables that a feed stands in for do not alert as unproven
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_feed_only{subscription="shop",instance="a:9400"}', values: 1x60}
      - {series: 'jrnsync_unproven_tables{subscription="shop",instance="a:9400"}', values: 3x60}
    alert_rule_test:
      - {alertname: JrnsyncTablesUnproven, eval_time: 45m, exp_alerts: []}

  - name: a copy alerts when it has kept failing for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'jrnsync_standby{subscription="shop",instance="a:9400"}', values: 0x60}
      - {series: 'jrnsync_standby{subscription="shop",instance="b:9400"}', values: 1x60}
      - {series: 'jrnsync_failing_tables{subscription="shop",instance="a:9400"}', values: 1x60}
      - {series: 'jrnsync_failing_tables{subscription="shop",instance="b:9400"}', values: 1x60}
    alert_rule_test:
      - {alertname: JrnsyncCopiesFailing, eval_time: 14m, exp_alerts: []}
      - alertname: JrnsyncCopiesFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, subscription: shop, instance: "a:9400"}
            exp_annotations:
              summary: "shop: tables whose load or audit keeps failing: 1"
              runbook_url: docs/monitoring.md#jrnsynccopiesfailing
