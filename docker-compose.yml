# Temporal with its UI, two ledgers and a worker, for development. Every port is on loopback.
#   docker compose up --detach
#   docker compose exec worker remit account open alpha:alice --currency USD
# The HTTP API starts on 127.0.0.1:8480 once it has a key. This prints one, and adds it to the settings:
#   docker compose exec worker sh -c 'remit key new me --may read,send,fund | { read key; echo $key; cat >> remit.toml; }'
x-ledger: &ledger
  image: postgres:18
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, remit]
    interval: 2s
    retries: 30

x-login: &login
  POSTGRES_USER: remit
  POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-remit}

x-remit: &remit
  build: .
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    REMIT_API_LISTEN: 0.0.0.0:8480
    REMIT_LEDGER_ALPHA: postgres://remit:${POSTGRES_PASSWORD:-remit}@alpha/alpha
    REMIT_LEDGER_BETA: postgres://remit:${POSTGRES_PASSWORD:-remit}@beta/beta

services:
  temporal:
    image: temporalio/temporal:1.7.0
    command: >-
      server start-dev --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
      --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=FULL
      --dynamic-config-value history.transferProcessorMaxPollRPS=2000
      --dynamic-config-value system.enableActivityEagerExecution=true
      --dynamic-config-value matching.numTaskqueueReadPartitions=1
      --dynamic-config-value matching.numTaskqueueWritePartitions=1
      --dynamic-config-value frontend.enableServerVersionCheck=false
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]
    volumes: ["temporal:/home/temporal"]

  alpha:
    <<: *ledger
    environment: {<<: *login, POSTGRES_DB: alpha}
    ports: ["127.0.0.1:5433:5432"]
    volumes: ["alpha:/var/lib/postgresql"]

  beta:
    <<: *ledger
    environment: {<<: *login, POSTGRES_DB: beta}
    ports: ["127.0.0.1:5434:5432"]
    volumes: ["beta:/var/lib/postgresql"]

  migrate:
    <<: *remit
    command: [remit, migrate]
    depends_on:
      alpha: {condition: service_healthy}
      beta: {condition: service_healthy}

  worker:
    <<: *remit
    command: [remit-worker, --listen, "0.0.0.0:9464"]
    ports: ["127.0.0.1:8480:8480", "127.0.0.1:9464:9464"]
    volumes: ["settings:/home/remit"]
    restart: unless-stopped
    stop_grace_period: 45s
    depends_on:
      migrate: {condition: service_completed_successfully}
      temporal: {condition: service_started}

volumes:
  settings:
  temporal:
  alpha:
  beta:
