# Stepmark in production. docs/operators.md says what to put in .env, and how to set up the TLS proxy.
x-environment: &environment
  STEPMARK_URL: ${STEPMARK_URL:?set it in .env, such as https://labels.example.org}
  STEPMARK_SECRET_KEY: ${STEPMARK_SECRET_KEY:?set it in .env, from openssl rand -hex 32}
  DATABASE_URL: postgres://stepmark:${POSTGRES_PASSWORD:?set it in .env, from openssl rand -hex 32}@postgres:5432/stepmark
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, from openssl rand -hex 32}@redis:6379/0

x-stepmark: &stepmark
  build:
    context: .
    args:
      TORCH: ${TORCH:-}
  init: true
  restart: unless-stopped
  environment: *environment
  env_file:
    - path: .env
      required: false
  # In a container, localhost is the container. This names the machine around it.
  extra_hosts:
    - host.docker.internal:host-gateway
  volumes:
    - home:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 60s

x-model-worker: &model-worker
  <<: *stepmark
  command: celery --quiet --app annotation.site.celery worker --queues models --pool threads --concurrency 1
  # Labelers come first when the cores are short.
  cpu_shares: 128
  healthcheck:
    <<: *health
    test: stepmark alive models

services:
  migrate:
    <<: *stepmark
    command: stepmark migrate --verbosity 0
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *stepmark
    command: gunicorn --config python:annotation.site.gunicorn
    environment:
      <<: *environment
      PORT: 8000
    # Only the proxy may reach it, since it believes the X-Forwarded headers.
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *health
      test: curl --fail --silent http://127.0.0.1:$${PORT}/healthz

  data-worker:
    <<: *stepmark
    command: celery --quiet --app annotation.site.celery worker --queues data --pool threads --concurrency 4
    healthcheck:
      <<: *health
      test: stepmark alive data

  model-worker: *model-worker

  gpu-worker:
    <<: *model-worker
    profiles: [gpu]
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  scheduler:
    <<: *stepmark
    command: stepmark schedule
    healthcheck:
      <<: *health
      test: stepmark alive scheduler

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: stepmark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username stepmark
      interval: 5s
      retries: 20

  # It keeps nothing: jobs are rows in PostgreSQL, and the scheduler sends them again.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 5s
      retries: 20

volumes:
  home:
  postgres:
