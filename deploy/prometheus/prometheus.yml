global:
  scrape_interval: 5s
  evaluation_interval: 15s
  external_labels:
    # Alerts link to this address. Give the one at which a phone reaches the live page.
    live_page: http://127.0.0.1:8700

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The alerts and dashboards expect this job name, and one evaluator or cluster in it.
  - job_name: gh-stream
    # With a token:
    # authorization: {credentials_file: /run/secrets/gh-stream-token}
    static_configs:
      - targets: ["worker-1:8700", "worker-2:8700"]
