# Prometheus alert rules. They expect `jrnsync sync` to be scraped by a job named jrnsync.
# A standby shows the same replica as the writer, so rules about the replica's state leave it out, and alert once.
# JrnsyncNoWriter fires if only standbys are left.
groups:
  - name: jrnsync
    rules:
      - alert: JrnsyncLagging
        expr: jrnsync_lag_seconds - jrnsync_delay_seconds > 300 unless jrnsync_standby == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: committed work is overdue by {{ $value | humanizeDuration }}"
          runbook_url: docs/monitoring.md#jrnsynclagging

      - alert: JrnsyncSourceSilent
        expr: jrnsync_source_silence_seconds > 600 unless jrnsync_standby == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: nothing has come from the source for {{ $value | humanizeDuration }}"
          runbook_url: docs/monitoring.md#jrnsyncsourcesilent

      - alert: JrnsyncHalted
        expr: jrnsync_halt_reason == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: an operator must act ({{ $labels.reason }})"
          runbook_url: docs/monitoring.md#jrnsynchalted

      - alert: JrnsyncReplicaUnreachable
        expr: jrnsync_target_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: {{ $labels.instance }} cannot reach the replica"
          runbook_url: docs/monitoring.md#jrnsyncreplicaunreachable

      - alert: JrnsyncTablesStale
        expr: jrnsync_stale_tables > 0 unless jrnsync_standby == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: stale tables, whose changes are not applied: {{ $value }}"
          runbook_url: docs/monitoring.md#jrnsynctablesstale

      - alert: JrnsyncTablesUnproven
        expr: jrnsync_unproven_tables > 0 unless jrnsync_standby == 1 unless jrnsync_feed_only == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}: unproven tables, whose rows may be missing or wrong: {{ $value }}"
          runbook_url: docs/monitoring.md#jrnsynctablesunproven

      - alert: JrnsyncCopiesFailing
        expr: jrnsync_failing_tables > 0 unless jrnsync_standby == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}: tables whose load or audit keeps failing: {{ $value }}"
          runbook_url: docs/monitoring.md#jrnsynccopiesfailing

      - alert: JrnsyncCycleOpenTooLong
        expr: jrnsync_oldest_open_cycle_seconds - jrnsync_delay_seconds > 3600 unless jrnsync_standby == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}: a commit cycle has been open for {{ $value | humanizeDuration }}"
          runbook_url: docs/monitoring.md#jrnsynccycleopentoolong

      - alert: JrnsyncSubscriberLagging
        expr: >-
          jrnsync_feed_lag_seconds - ignoring (subscriber) group_left jrnsync_delay_seconds > 1800
          unless ignoring (subscriber) jrnsync_standby == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}: subscriber {{ $labels.subscriber }} is behind by {{ $value | humanizeDuration }}"
          runbook_url: docs/monitoring.md#jrnsyncsubscriberlagging

      - alert: JrnsyncProcessDown
        expr: up{job="jrnsync"} == 0 or absent(up{job="jrnsync"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.instance "The job jrnsync" }} gives no metrics'
          runbook_url: docs/monitoring.md#jrnsyncprocessdown

      - alert: JrnsyncNoWriter
        expr: min by (subscription) (jrnsync_standby) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subscription }}: every monitored process is a standby"
          runbook_url: docs/monitoring.md#jrnsyncnowriter
