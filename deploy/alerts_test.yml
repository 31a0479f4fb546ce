# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a busy, healthy node with failing scripts and a failing probe raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="glovebox", instance="a"}', values: 1x5 0 1x24 }
      - { series: 'glovebox_ready{job="glovebox", instance="a", check="accepting"}', values: 1x5 0 1x24 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="200"}', values: 0+1000x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="429"}', values: 0+50x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="401"}', values: 0+30x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="503"}', values: 0+5x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/health/ready", code="503"}', values: 0+600x30 }
      - { series: 'glovebox_runs_total{job="glovebox", outcome="runtime"}', values: 0+500x30 }
      - { series: 'glovebox_runs_total{job="glovebox", outcome="internal"}', values: 3x30 }
      - { series: 'glovebox_runs_open{job="glovebox", instance="a", state="queued"}', values: 0 9 9 0 9 9 0 9 9 0 9 9 0 9 9 0 9 9 0 9 9 }
      - { series: 'glovebox_upstreams{job="glovebox", instance="a", state="down"}', values: 0x15 1x5 0x9 }
      - { series: 'glovebox_tool_calls_total{job="glovebox", outcome="failed"}', values: 0+10x30 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: [] }

  - name: no node is scraped
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: GloveboxDown
        exp_alerts:
          - exp_labels: { job: glovebox, severity: critical }
            exp_annotations: { summary: "A node does not answer, or none is scraped." }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="glovebox", instance="b"}', values: 0x30 }
      - { series: 'glovebox_ready{job="glovebox", instance="a", check="store"}', values: 0x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="200"}', values: 0+500x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/v1/runs", code="429"}', values: 0+200x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/mcp", code="401"}', values: 0+100x30 }
      - { series: 'glovebox_http_requests_total{job="glovebox", route="/mcp", code="500"}', values: 0+50x30 }
      - { series: 'glovebox_runs_total{job="glovebox", outcome="interrupted"}', values: 0x15 1x15 }
      - { series: 'glovebox_runs_open{job="glovebox", instance="a", state="queued"}', values: 4x30 }
      - { series: 'glovebox_upstreams{job="glovebox", instance="a", state="down"}', values: 1x30 }
      - { series: 'glovebox_tool_calls_total{job="glovebox", outcome="in_doubt"}', values: 0x15 1x15 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="GloveboxDown"}', value: 1 }
          - { labels: '{alertname="GloveboxNotReady"}', value: 1 }
          - { labels: '{alertname="GloveboxServerErrors"}', value: 1 }
          - { labels: '{alertname="GloveboxRunsLost"}', value: 1 }
          - { labels: '{alertname="GloveboxRefusingWork"}', value: 1 }
          - { labels: '{alertname="GloveboxQueueStanding"}', value: 1 }
          - { labels: '{alertname="GloveboxUpstreamDown"}', value: 1 }
          - { labels: '{alertname="GloveboxCallsInDoubt"}', value: 1 }
          - { labels: '{alertname="GloveboxTokensRefused"}', value: 1 }
    alert_rule_test:
      - eval_time: 20m
        alertname: GloveboxNotReady
        exp_alerts:
          - exp_labels: { job: glovebox, instance: a, check: store, severity: critical }
            exp_annotations: { summary: The check store fails on a. }
