# Prometheus alerts for nodes that are scraped as the job "glovebox". docs/service.md says what to do about each.
groups:
  - name: glovebox
    rules:
      - alert: GloveboxDown
        expr: up{job="glovebox"} == 0 or absent(up{job="glovebox"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A node does not answer, or none is scraped.

      - alert: GloveboxNotReady
        expr: glovebox_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The check {{ $labels.check }} fails on {{ $labels.instance }}."

      - alert: GloveboxServerErrors
        expr: |
          sum by (job) (rate(glovebox_http_requests_total{code=~"5..", route!~"/health.*|/metrics"}[5m]))
            / sum by (job) (rate(glovebox_http_requests_total{route!~"/health.*|/metrics"}[5m])) > 0.02
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 2% of requests get a 5xx.

      - alert: GloveboxRunsLost
        expr: sum by (job, outcome) (increase(glovebox_runs_total{outcome=~"internal|interrupted"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Runs ended as {{ $labels.outcome }}, through no fault of their scripts."

      - alert: GloveboxRefusingWork
        expr: |
          sum by (job) (rate(glovebox_http_requests_total{code="429"}[5m]))
            / sum by (job) (rate(glovebox_http_requests_total{route!~"/health.*|/metrics"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 10% of requests get a 429.

      - alert: GloveboxQueueStanding
        expr: min_over_time(glovebox_runs_open{state="queued"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The queue of {{ $labels.instance }} does not empty."

      - alert: GloveboxUpstreamDown
        expr: glovebox_upstreams{state="down"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach an upstream server."

      - alert: GloveboxCallsInDoubt
        expr: sum by (job) (increase(glovebox_tool_calls_total{outcome="in_doubt"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Tool calls were sent and never answered.

      - alert: GloveboxTokensRefused
        expr: sum by (job) (rate(glovebox_http_requests_total{code="401"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than one request a second has no good token.
