route:
  receiver: team
  group_by: [alertname, game, agent]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    # One broken agent is one incident, however many tests show it.
    - matchers: ['alertname=~"AgentDropped|AgentRegressed|AgentCrashing"']
      group_by: [game, agent]

receivers:
  # Until it has an integration, alerts show only on Alertmanager's own page. For example:
  #   webhook_configs: [{url: "http://example.internal/hook"}]
  - name: team

inhibit_rules:
  # With no aggregator, the rest of the pipeline's alerts are its symptoms.
  - source_matchers: ['alertname="NoAggregator"']
    target_matchers: ['alertname=~"LagGrowing|NoData"']
  - source_matchers: ['alertname="AgentDropped"']
    target_matchers: ['alertname=~"AgentRegressed|AgentCrashing"']
    equal: [game, agent]
