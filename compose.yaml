# Put SECRET_KEY, POSTGRES_PASSWORD and your judges' keys in .env. docs/operations.md has the steps.
x-evalhub: &evalhub
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    SECRET_KEY: ${SECRET_KEY:?set SECRET_KEY in .env}
    DATABASE_URL: postgres://evalhub:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/evalhub
    REDIS_URL: redis://valkey:6379/0
  volumes:
    - evalhub:/data
  depends_on:
    postgres:
      condition: service_healthy
    valkey:
      condition: service_started

services:
  web:
    <<: *evalhub
    command: web --host 0.0.0.0 --port 8000
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 2m
  scheduler:
    <<: *evalhub
    command: scheduler
  chores:
    <<: *evalhub
    command: worker chores
  judging:
    <<: *evalhub
    command: worker judging
  slow:
    <<: *evalhub
    command: worker slow
    deploy:
      replicas: 2
  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: evalhub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, evalhub]
      interval: 2s
      retries: 30
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]

volumes:
  evalhub:
  postgres:
