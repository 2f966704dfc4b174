# `max by` drops `instance`, so that an alert stays the same one when the aggregator moves.
# Links begin with the external label `live_page`, which prometheus.yml sets.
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
          summary: >-
            {{ $own := printf "game=%q,agent=%q,baseline=%q" $labels.game $labels.agent $labels.baseline -}}
            {{ $labels.agent }} is worse than {{ $labels.baseline }} at {{ $labels.game }}:
            {{ range printf "gh_stream_comparison_units{%s}" $own | query }}{{ .Labels.decided_by }}{{ end }} is
            {{ range printf "gh_stream_comparison_mean{%s,of='agent'}" $own | query }}{{ printf "%.4g" .Value }}{{ end }} against
            {{ range printf "gh_stream_comparison_mean{%s,of='baseline'}" $own | query }}{{ printf "%.4g" .Value }}{{ end }}
            {{- range printf "gh_stream_comparison_units{%s}" $own | query }}, over {{ printf "%.0f" .Value }}
            {{ .Labels.unit }}{{ if eq .Labels.unit "match" }}e{{ end }}s{{ end }}
            {{- range printf "gh_stream_comparison_reached_timestamp_seconds{%s}" $own | query }}, since
            {{ humanizeTimestamp .Value | printf "%.16s" }} UTC{{ end }}
          live_page: &agent_page >-
            {{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/?game={{ urlquery $labels.game }}&agent={{ urlquery $labels.agent }}
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#agentregressed'

      - alert: AgentDropped
        expr: max by (game, agent, horizon, metric) (gh_stream_drop{first="true"}) == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,agent=%q,horizon=%q,metric=%q}" $labels.game $labels.agent $labels.horizon $labels.metric -}}
            {{ $labels.agent }} has got worse at {{ $labels.game }}: {{ $labels.horizon }} {{ $labels.metric }} went
            from {{ range print "gh_stream_drop_before" $own | query }}{{ printf "%.4g" .Value }}{{ end }}
            to {{ range print "gh_stream_drop_after" $own | query }}{{ printf "%.4g" .Value }}{{ end }},
            over {{ range print "gh_stream_drop_matches" $own | query }}{{ printf "%.0f" .Value }}{{ end }} matches
            {{- range print "gh_stream_drop_began_timestamp_seconds" $own | query }}, since
            {{ humanizeTimestamp .Value | printf "%.16s" }} UTC{{ end }}
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#agentdropped'

      # By a verdict, and by over one match in a hundred. It needs no comparison in the config.
      - alert: AgentCrashing
        expr: |
          max by (game, agent, baseline) (gh_stream_crashing > gh_stream_crashing_baseline + 0.01)
          unless on (game, agent) gh_stream_comparison_verdict{configured="true", verdict="worse"}
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,agent=%q,baseline=%q}" $labels.game $labels.agent $labels.baseline -}}
            {{ $labels.agent }} leaves matches of {{ $labels.game }} unfinished: unfinished_rate is
            {{ printf "%.4g" $value }} against {{ $labels.baseline }}'s
            {{ range print "gh_stream_crashing_baseline" $own | query }}{{ printf "%.4g" .Value }}{{ end }},
            over {{ range print "gh_stream_crashing_matches" $own | query }}{{ printf "%.0f" .Value }}{{ end }} matches
            {{- range printf "min(gh_stream_comparison_reached_timestamp_seconds{game=%q,agent=%q,baseline=%q} or gh_stream_comparison_reached_timestamp_seconds{game=%[1]q,agent=%[3]q,baseline=%[2]q})" $labels.game $labels.agent $labels.baseline | query }}, since
            {{ humanizeTimestamp .Value | printf "%.16s" }} UTC{{ end }}
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#agentcrashing'

      - alert: GameShifted
        expr: max by (game, horizon, metric) (gh_stream_shift) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,horizon=%q,metric=%q}" $labels.game $labels.horizon $labels.metric -}}
            {{ $labels.game }} has changed for all agents: {{ $labels.metric }} went
            from {{ range print "gh_stream_shift_before" $own | query }}{{ printf "%.4g" .Value }}{{ end }}
            to {{ range print "gh_stream_shift_after" $own | query }}{{ printf "%.4g" .Value }}{{ end }},
            over {{ range print "gh_stream_shift_matches" $own | query }}{{ printf "%.0f" .Value }}{{ end }} matches
            {{- range print "gh_stream_shift_began_timestamp_seconds" $own | query }}, since
            {{ humanizeTimestamp .Value | printf "%.16s" }} UTC{{ end }}
          live_page: &game_page >-
            {{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/?game={{ urlquery $labels.game }}
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#gameshifted'

      - alert: CanaryShareOff
        expr: max by (game, agent, baseline) (gh_stream_share and gh_stream_share_strays == 1)
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,agent=%q,baseline=%q}" $labels.game $labels.agent $labels.baseline -}}
            {{ $labels.agent }} has {{ humanizePercentage $value }} of its and {{ $labels.baseline }}'s last
            {{ range print "gh_stream_share_matches" $own | query }}{{ printf "%.0f" .Value }}{{ end }}
            matches of {{ $labels.game }}, where
            {{ range print "gh_stream_share_expected" $own | query }}{{ humanizePercentage .Value }}{{ end }} is expected
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#canaryshareoff'

      # An agent may be deployed a little after the config that names it.
      - alert: ComparisonStalled
        expr: max by (game, agent, baseline, reason) (gh_stream_comparison_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The comparison of {{ $labels.agent }} with {{ or $labels.baseline "the one before" }}
            can't make progress: {{ reReplaceAll "_" " " $labels.reason }}
          live_page: >-
            {{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#comparisonstalled'

      - alert: OutOfBalance
        expr: max by (game, label, value) (gh_stream_imbalance)
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,label=%q,value=%q}" $labels.game $labels.label $labels.value -}}
            {{ $labels.label }} {{ $labels.value }} is out of balance at {{ $labels.game }}: it scores
            {{ printf "%.3f" $value }} against a mean of
            {{ range print "gh_stream_imbalance_overall" $own | query }}{{ printf "%.3f" .Value }}{{ end }},
            over {{ range print "gh_stream_imbalance_matches" $own | query }}{{ printf "%.0f" .Value }}{{ end }} matches
          live_page: *game_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#outofbalance'

      - alert: WeakSlice
        expr: |
          max by (game, agent, metric, slice) (gh_stream_weak_slice_score)
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $own := printf "{game=%q,agent=%q,slice=%q}" $labels.game $labels.agent $labels.slice -}}
            {{ $labels.agent }} is weak on {{ $labels.slice }} at {{ $labels.game }}: {{ $labels.metric }} is
            {{ printf "%.4g" $value }} there, against
            {{ range print "gh_stream_weak_slice_elsewhere" $own | query }}{{ printf "%.4g" .Value }}{{ end }} elsewhere
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#weakslice'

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
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#entropycollapse'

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
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#agentidling'

      - alert: SelfPlayCycle
        expr: max by (game) (gh_stream_cycles) > 0
        labels: {severity: info}
        annotations:
          summary: "Agents at {{ $labels.game }} beat one another in a ring"
          live_page: *game_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#selfplaycycle'

      - alert: AgentForgetting
        expr: max by (game, agent) (gh_stream_forgetting) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} loses to an older checkpoint at {{ $labels.game }}"
          live_page: *agent_page
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#agentforgetting'

  - name: gh-stream-pipeline
    rules:
      - alert: WorkerDown
        expr: up{job="gh-stream"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped"
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#workerdown'

      - alert: NoAggregator
        expr: absent(gh_stream_steps_total)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process has the figures, so no alert on an agent can fire
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#noaggregator'

      - alert: NoData
        expr: time() - max(gh_stream_last_data_timestamp_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: Nothing has been scored for over ten minutes
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#nodata'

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
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#laggrowing'

      - alert: InputLost
        expr: |
          sum(increase(gh_stream_dropped_steps_total[10m])) > 0
          or sum(increase(gh_stream_late_records_total[10m])) > 0
          or sum(increase(gh_stream_expired_messages_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some play is missing from the figures
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#inputlost'

      - alert: InputRejected
        expr: sum(increase(gh_stream_dead_letters_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records are going to the dead letters
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#inputrejected'

      - alert: InputRefused
        expr: sum by (status) (rate(gh_stream_posts_total{status!="200"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Senders keep getting HTTP {{ $labels.status }}"
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#inputrefused'

      # A rolling restart with a new config is such a state for a few minutes.
      - alert: ClusterMisconfigured
        expr: max by (kind) (gh_stream_cluster_warning) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers warn of {{ $labels.kind }}"
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#clustermisconfigured'

      - alert: TooManyAgents
        expr: max(gh_stream_agents_short_of_memory) > 0 or max(gh_stream_agents_unwatched) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "There is no room to watch {{ $value }} agents in full, so a drop may be missed"
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#toomanyagents'

      - alert: JudgeFailing
        expr: |
          sum(rate(gh_stream_judge_calls_total{result!="answered"}[10m]))
            > 0.5 * sum(rate(gh_stream_judge_calls_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most calls to the LLM judge give no score
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#judgefailing'

      - alert: JudgeBacklog
        expr: max(gh_stream_judge_backlog_decisions) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 decisions have been waiting for the LLM judge
          runbook: '{{ or $externalLabels.live_page "http://127.0.0.1:8700" }}/runbook#judgebacklog'
