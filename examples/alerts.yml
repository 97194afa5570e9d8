# Prometheus rules for Scoregraph's default alerts. The metrics cover the last `alerts.minutes`.
groups:
  - name: scoregraph
    rules:
      - record: scoregraph:tasks:enough
        expr: scoregraph_tasks{agent="all"} >= 5
      - alert: ScoregraphSlowResponses
        expr: scoregraph_latency_p95_seconds > 3 and scoregraph:tasks:enough
        annotations:
          summary: One response in twenty takes {{ $value | humanizeDuration }} or more.
      - alert: ScoregraphToolFailures
        expr: scoregraph_tool_failures / scoregraph_tool_calls > 0.05 and scoregraph:tasks:enough
        annotations:
          summary: "{{ $value | humanizePercentage }} of tool calls fail."
      - alert: ScoregraphTokenRise
        expr: scoregraph_tokens_per_task / (scoregraph_usual_tokens_per_task > 0) - 1 > 0.5 and scoregraph:tasks:enough
        annotations:
          summary: Tokens a task are up by {{ $value | humanizePercentage }}.
      - alert: ScoregraphAbandonedTasks
        expr: scoregraph_abandoned / scoregraph_tasks > 0.1 and scoregraph:tasks:enough
        annotations:
          summary: "{{ $value | humanizePercentage }} of tasks are abandoned."
