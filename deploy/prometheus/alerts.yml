# `max by` drops `instance`, so that an alert stays the same one when the aggregator moves.
groups:
  # Sequential verdicts stay valid however often they are read, so they need no `for`.
  - name: gh-stream-quality
    rules:
      - alert: AgentRegressed
        expr: >
          max by (game, agent, baseline)
          (gh_stream_comparison_verdict{configured="true", verdict="worse"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.agent }} is worse than {{ $labels.baseline }} at {{ $labels.game }}"
          runbook: docs/alerts.md#agentregressed

      - alert: AgentDropped
        expr: max by (game, agent, horizon, metric) (gh_stream_drop{first="true"}) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.agent }} has got worse at {{ $labels.game }},
            first in {{ $labels.horizon }} {{ $labels.metric }}
          runbook: docs/alerts.md#agentdropped

      # Under a quarter of its baseline's entropy, by a verdict; or of its own within six hours.
      - alert: EntropyCollapse
        expr: |
          max by (game, agent, horizon) (gh_stream_score{metric="decision_entropy"})
          and on (game, agent, horizon) (
            (
              max by (game, agent, baseline, horizon) (gh_stream_difference{metric="decision_entropy"})
              < on (game, agent, horizon) group_left ()
              -3 * max by (game, agent, horizon) (gh_stream_score{metric="decision_entropy"})
              and on (game, agent, baseline, horizon)
              gh_stream_verdict{metric="decision_entropy", verdict="different"}
            ) or (
              4 * max by (game, agent, horizon) (gh_stream_score_upper{metric="decision_entropy"})
              < max by (game, agent, horizon)
              (max_over_time(gh_stream_score_lower{metric="decision_entropy"}[6h]))
            )
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The entropy of {{ $labels.agent }} at {{ $labels.game }}
            has fallen to {{ printf "%.2f" $value }} nats
          runbook: docs/alerts.md#entropycollapse

      # Idle on over half of its steps, and worse by a verdict or a drop; or idle on nearly all.
      - alert: AgentIdling
        expr: |
          max by (game, agent, horizon) (
            gh_stream_score_lower{metric="idle_ratio"} > 0.9
            or
            gh_stream_score{metric="idle_ratio"} > 0.5 and on (game, agent, horizon) (
              gh_stream_verdict{metric="idle_ratio", verdict="worse"}
              or gh_stream_drop{metric="idle_ratio"} == 1
            )
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} stands still for most of {{ $labels.game }}"
          runbook: docs/alerts.md#agentidling

      - alert: SelfPlayCycle
        expr: max by (game) (gh_stream_cycles) > 0
        labels: {severity: info}
        annotations:
          summary: "Agents at {{ $labels.game }} beat one another in a ring"
          runbook: docs/alerts.md#selfplaycycle

      - alert: AgentForgetting
        expr: max by (game, agent) (gh_stream_forgetting) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} loses to an older checkpoint at {{ $labels.game }}"
          runbook: docs/alerts.md#agentforgetting

  - name: gh-stream-pipeline
    rules:
      - alert: WorkerDown
        expr: up{job="gh-stream"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped"
          runbook: docs/alerts.md#workerdown

      - alert: NoAggregator
        expr: absent(gh_stream_steps_total)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process has the figures, so no alert on an agent can fire
          runbook: docs/alerts.md#noaggregator

      - alert: NoData
        expr: time() - max(gh_stream_last_data_timestamp_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: Nothing has been scored for over ten minutes
          runbook: docs/alerts.md#nodata

      # The judge's queue has an alert of its own.
      - alert: LagGrowing
        expr: |
          sum by (topic) (gh_stream_lag_messages{topic!~".*reviews"}) > 500
          unless
          sum by (topic) (gh_stream_lag_messages)
            < 0.9 * sum by (topic) (gh_stream_lag_messages offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The backlog in {{ $labels.topic }} is not clearing"
          runbook: docs/alerts.md#laggrowing

      - alert: InputLost
        expr: |
          sum(increase(gh_stream_dropped_steps_total[10m])) > 0
          or sum(increase(gh_stream_late_records_total[10m])) > 0
          or sum(increase(gh_stream_expired_messages_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some play is missing from the figures
          runbook: docs/alerts.md#inputlost

      - alert: InputRejected
        expr: sum(increase(gh_stream_dead_letters_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records are going to the dead letters
          runbook: docs/alerts.md#inputrejected

      - alert: InputRefused
        expr: sum by (status) (rate(gh_stream_posts_total{status!="200"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Senders keep getting HTTP {{ $labels.status }}"
          runbook: docs/alerts.md#inputrefused

      # A rolling restart with a new config is such a state for a few minutes.
      - alert: ClusterMisconfigured
        expr: max by (kind) (gh_stream_cluster_warning) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers warn of {{ $labels.kind }}"
          runbook: docs/alerts.md#clustermisconfigured

      - alert: JudgeFailing
        expr: |
          sum(rate(gh_stream_judge_calls_total{result!="answered"}[10m]))
            > 0.5 * sum(rate(gh_stream_judge_calls_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most calls to the LLM judge give no score
          runbook: docs/alerts.md#judgefailing

      - alert: JudgeBacklog
        expr: max(gh_stream_judge_backlog_decisions) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 decisions have been waiting for the LLM judge
          runbook: docs/alerts.md#judgebacklog
