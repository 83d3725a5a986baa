global:
  scrape_interval: 5s
  evaluation_interval: 15s

# Relative to this file, in the checkout and in the container alike.
rule_files: [../dashboards/alerts.yml]

scrape_configs:
  - job_name: jrnsync
    static_configs:
      - targets: ["sync:9400"]
