# Two replicas on one PostgreSQL, and a worker. docs/how-to/first-deployment.md has the commands that start it.
name: sayso

x-image: &image
  image: sayso
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped

# A variable with no value here has the one from your shell or from .env, if any.
x-tracing: &tracing
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_SDK_DISABLED:
  OTEL_SERVICE_NAME:
  OTEL_TRACES_EXPORTER:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:

x-replica: &replica
  <<: *image
  command: [serve, --host, 0.0.0.0]
  environment:
    <<: *tracing
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    SAYSO_DATABASE_URL: ${SAYSO_DATABASE_URL:-postgresql://sayso@postgres/sayso}
    SAYSO_PUBLIC_URL: ${SAYSO_PUBLIC_URL:-http://127.0.0.1:8000}
    SAYSO_LISTEN_URL:
    SAYSO_HOME:
    SAYSO_POSTGRES_BIN:
    SAYSO_POOL_SIZE:
    SAYSO_LEASE_SECONDS:
    SAYSO_MAX_ATTEMPTS:
    SAYSO_RETRY_SECONDS:
    SAYSO_WEBHOOK_ALLOW:
    SAYSO_WEBHOOK_TIMEOUT_SECONDS:
    SAYSO_WEBHOOK_RETRY_SECONDS:
    SAYSO_NOTIFY:
    SAYSO_ENCRYPTION_KEY:
    SAYSO_RETENTION_DAYS:
    SAYSO_OIDC_ISSUER:
    SAYSO_OIDC_CLIENT_ID:
    SAYSO_OIDC_CLIENT_SECRET:
    SAYSO_OIDC_REVIEWERS:
    SAYSO_OIDC_ADMINS:
    SAYSO_OIDC_AUDITORS:
    SAYSO_OIDC_GROUPS_CLAIM:
    SAYSO_OIDC_AGENTS:
    SAYSO_OIDC_TENANTS:
    SAYSO_OIDC_MANAGED_DOMAINS:
    SAYSO_SLACK_BOT_TOKEN:
    SAYSO_SLACK_APP_TOKEN:
    SAYSO_SLACK_CHANNEL:
    SAYSO_SLACK_SIGN_IN_DAYS:
    SAYSO_SLACK_API_URL:
    FORWARDED_ALLOW_IPS:
  depends_on:
    postgres: {condition: service_healthy}
  networks:
    default:
      aliases: [sayso]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
    interval: 5s
  stop_grace_period: 30s

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sayso]
      interval: 2s
      retries: 30
    restart: unless-stopped

  replica-1:
    <<: *replica
    # The only service that builds the image. The others use it.
    build: {context: .., dockerfile: deploy/Dockerfile}
    ports: ["127.0.0.1:8000:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  worker:
    <<: *image
    command: [worker, "app:sayso"]
    environment:
      <<: *tracing
      SAYSO_URL: http://sayso:8000
      SAYSO_KEY: ${SAYSO_WORKER_KEY:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    # Put your own app.py here, or build your own image on this one.
    volumes: ["./app.py:/app/app.py:ro"]
    depends_on:
      replica-1: {condition: service_healthy}
    # The grace period, and then time for the calls in flight.
    stop_grace_period: 2m

volumes:
  data:
