# The whole stack on the demo's data. docs/operating.md says how to start it and log in.
name: recdq

x-hardened: &hardened
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: ..
  args:
    TORCH_INDEX: ${TORCH_INDEX:-}

# Taken from docker/.env, where it has them. RECDQ_STORE may be a bucket, which starts with
# the first night that Airflow runs: the demo always writes to its own volume.
x-store: &store
  RECDQ_STORE: ${RECDQ_STORE:-/data/demo/store}
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_REGION:
  AWS_ENDPOINT_URL:

x-recdq: &recdq
  <<: *hardened
  build: {<<: *build, dockerfile: docker/Dockerfile}

x-airflow: &airflow
  <<: *hardened
  build: {<<: *build, dockerfile: docker/airflow.Dockerfile}
  restart: unless-stopped
  environment:
    <<: *store
    RECDQ_CONFIG: /data/demo/recdq.yaml
    RECDQ_PRIVACY_KEY:
    AIRFLOW__CORE__AUTH_MANAGER: airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/airflow
  volumes:
    # The migration writes random keys in Airflow's home, where every component then finds them.
    - airflow:/opt/airflow
    - ../dags:/opt/airflow/dags:ro
    - data:/data
  depends_on:
    airflow-migrate: {condition: service_completed_successfully}

services:
  demo:
    <<: *recdq
    command: [demo, --out, /data/demo]
    volumes: ["data:/data"]

  exporter:
    <<: *recdq
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *store
      RECDQ_TOKEN: # without it, the reports are not served
      RECDQ_URL: ${RECDQ_URL:-http://127.0.0.1:9464} # for the alerts' links
    volumes: ["data:/data:ro"]
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      demo: {condition: service_completed_successfully}

  postgres:
    image: postgres:17.5
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 24

  airflow-migrate:
    <<: *airflow
    restart: "no"
    command: [db, migrate]
    depends_on:
      postgres: {condition: service_healthy}
      demo: {condition: service_completed_successfully}

  airflow:
    <<: *airflow
    command: [api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/version"]
      interval: 5s
      retries: 60

  airflow-scheduler:
    <<: *airflow
    command: [scheduler]
    depends_on:
      airflow: {condition: service_healthy}

  airflow-dag-processor:
    <<: *airflow
    command: [dag-processor]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../recdq/publish/monitoring/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *hardened
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    volumes:
      - ../recdq/publish/monitoring/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in docker/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../recdq/publish/monitoring/provisioning:/etc/grafana/provisioning:ro
      - ../recdq/publish/monitoring/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  airflow:
  alertmanager:
  data:
  grafana:
  postgres:
  prometheus:
