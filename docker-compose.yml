# A sample shop's journal, replicated and graphed. After `docker compose up`, open http://localhost:3000.
# The passwords are public, so every port is bound to this machine alone.
name: jrnsync

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: demo
      POSTGRES_PASSWORD: demo
      POSTGRES_DB: replica
    ports: ["127.0.0.1:5433:5432"]
    volumes: ["replica:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that initializes the database does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=demo, --dbname=replica]
      interval: 2s
      retries: 60

  # Stands in for the IBM i.
  feeder:
    build: .
    command: [demo, --feed=/extracts, --rate=20]
    volumes: ["extracts:/extracts"]

  sync:
    build: .
    command: [sync, --watch=/extracts, --maps=/usr/share/jrnsync/sample-maps, --remove-after=10m]
    environment:
      JRNSYNC_TARGET: postgres://demo@postgres/replica
      JRNSYNC_SUBSCRIPTION: shop
      PGPASSWORD: demo
    ports: ["127.0.0.1:9400:9400"]
    volumes: ["extracts:/extracts"]
    depends_on:
      postgres: {condition: service_healthy}
      feeder: {condition: service_started}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/alerts.yml:/etc/dashboards/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/jrnsync.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/jrnsync.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/jrnsync.yml:ro
      - ./dashboards/jrnsync.json:/etc/dashboards/jrnsync.json:ro
    depends_on: [prometheus]

volumes:
  replica:
  extracts:
