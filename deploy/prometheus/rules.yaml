# Alerts about linkcast itself. Its alerts about the network go to Kafka and Alertmanager directly.
groups:
  - name: linkcast
    rules:
      - alert: LinkcastDown
        expr: up{job="linkcast"} == 0 or absent(up{job="linkcast"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: linkcast does not answer, so the lack of alerts from it means nothing.

      - alert: LinkcastNoLeader
        expr: max(linkcast_leader) == 0 or absent(linkcast_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads, so nothing is forecast or diagnosed.

      - alert: LinkcastNotReady
        expr: linkcast_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz says why."

      - alert: LinkcastDatabaseUnreachable
        expr: linkcast_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Postgres. Input waits in Kafka."

      - alert: LinkcastIngestBehind
        expr: max(linkcast_ingest_behind_steps) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Ingest is over two steps behind, so runs are degraded and verdicts unknown.

      - alert: LinkcastRecordsLost
        expr: sum by (topic) (increase(linkcast_losses_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka no longer had unread records of {{ $labels.topic }}. See linkcast status."

      - alert: LinkcastRecordsRejected
        expr: >-
          sum(rate(linkcast_rejected_records_total[15m])) / sum(rate(linkcast_records_total[15m]))
          > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the input is rejected. linkcast rejected gives the reasons.

      - alert: LinkcastForecastsLate
        expr: min(linkcast_forecast_age_periods) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last forecast is over three periods old.

      - alert: LinkcastJobFailing
        expr: sum by (task) (increase(linkcast_job_failures_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.task }} job failed. The log has it as job_failed."

      - alert: LinkcastOutboxStuck
        expr: min(min_over_time(linkcast_outbox_messages[10m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Messages, perhaps alerts, are not reaching Kafka. They wait in Postgres.

      - alert: LinkcastMessageTooLarge
        expr: sum(increase(linkcast_oversized_messages_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Kafka refused an output message for its size. Raise max.message.bytes.
