# Prometheus alert rules for /admin/metrics.
groups:
  - name: a2a-edge
    rules:
      - alert: AgentAway
        expr: a2a_edge_open_tasks{state="stalled"} > 0
        for: 5m
        annotations:
          summary: "Tasks wait for {{ $labels.agent }}, which is away. /admin/agents has the cause."
      - alert: AgentFailing
        expr: >
          sum by (agent) (increase(a2a_edge_ended_tasks_total{state="failed"}[10m]))
          > 0.2 * sum by (agent) (increase(a2a_edge_ended_tasks_total[10m]))
        annotations:
          summary: "Over a fifth of the tasks of {{ $labels.agent }} fail. /admin/failures lists them."
      - alert: LongWait
        expr: a2a_edge_oldest_wait_seconds > 900
        annotations:
          summary: "A task has waited for {{ $labels.agent }} for over 15 minutes."
      - alert: NoRunner
        expr: a2a_edge_runners == 0 and on (agent) a2a_edge_open_tasks{state="waiting"} > 0
        for: 2m
        annotations:
          summary: "{{ $labels.agent }} has tasks and no runner."
