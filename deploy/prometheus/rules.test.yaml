# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pair with a takeover and a burst of forecasts raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="linkcast", instance="a"}', values: 1x20 0 1x20}
      - {series: 'linkcast_leader{instance="a"}', values: 1x20 0x21}
      - {series: 'linkcast_leader{instance="b"}', values: 0x21 1x20}
      - {series: 'linkcast_ready{instance="a"}', values: 1x20 0 1x20}
      - {series: 'linkcast_database_up{instance="a"}', values: 1x42}
      - {series: 'linkcast_ingest_behind_steps{instance="a"}', values: 0x20 3 0x20}
      - {series: 'linkcast_losses_total{topic="flows"}', values: 0x42}
      - {series: linkcast_records_total, values: 0+1000x42}
      - {series: 'linkcast_rejected_records_total{topic="flows"}', values: 0+1x42}
      - {series: linkcast_forecast_age_periods, values: 1x42}
      - {series: 'linkcast_job_failures_total{task="forecast"}', values: 0x42}
      - {series: linkcast_outbox_messages, values: 0x20 2000 0x20}
      - {series: linkcast_oversized_messages_total, values: 0x42}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 40m
        exp_samples: []

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="linkcast", instance="a"}', values: 0x42}
      - {series: 'linkcast_leader{instance="b"}', values: 0x42}
      - {series: 'linkcast_ready{instance="b"}', values: 0x42}
      - {series: 'linkcast_database_up{instance="b"}', values: 0x42}
      - {series: 'linkcast_ingest_behind_steps{instance="b"}', values: 0+1x42}
      - {series: 'linkcast_losses_total{topic="flows"}', values: 0x20 1x21}
      - {series: linkcast_records_total, values: 0+1000x42}
      - {series: 'linkcast_rejected_records_total{topic="flows"}', values: 0+50x42}
      - {series: linkcast_forecast_age_periods, values: 0+1x42}
      - {series: 'linkcast_job_failures_total{task="forecast"}', values: 0x20 1x21}
      - {series: linkcast_outbox_messages, values: 0+10x42}
      - {series: linkcast_oversized_messages_total, values: 0x20 1x21}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 40m
        exp_samples: [{labels: "{}", value: 11}]

  - name: a linkcast that has vanished altogether is noticed
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="LinkcastDown"}', value: 1}
          - {labels: '{alertname="LinkcastNoLeader"}', value: 1}
