# Stepmark on PostgreSQL and Redis. Put POSTGRES_PASSWORD (letters and digits) in .env first.
x-stepmark: &stepmark
  build: .
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://stepmark:${POSTGRES_PASSWORD:?set it in .env}@postgres/stepmark
    REDIS_URL: redis://redis/0
    STEPMARK_ALLOWED_HOSTS: ${STEPMARK_ALLOWED_HOSTS:-}
  volumes:
    - home:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_started

services:
  migrate:
    <<: *stepmark
    command: stepmark migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *stepmark
    command: gunicorn annotation.site.wsgi --bind 0.0.0.0:8000 --workers 2 --threads 8
    ports:
      - 127.0.0.1:8000:8000

  data-worker:
    <<: *stepmark
    command: celery --app annotation.site.celery worker --queues data --pool threads --concurrency 4

  model-worker:
    <<: *stepmark
    command: celery --app annotation.site.celery worker --queues models --pool threads --concurrency 1

  scheduler:
    <<: *stepmark
    command: celery --app annotation.site.celery beat

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: stepmark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U stepmark
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  home:
  postgres:
