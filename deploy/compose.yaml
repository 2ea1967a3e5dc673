# Rensei on one host. Its keys come from a file named .env beside this one: see docs/deployment.md.
name: rensei

x-role: &role
  image: ${RENSEI_IMAGE:-rensei}
  environment:
    DATABASE_URL: postgresql://rensei:${DATABASE_PASSWORD:?Put it in deploy/.env}@postgres/rensei
    REDIS_URL: redis://:${REDIS_PASSWORD:?Put it in deploy/.env}@redis
    RENSEI_ENCRYPTION_KEY: ${RENSEI_ENCRYPTION_KEY:?Put it in deploy/.env}
    RENSEI_SECRET_KEY: ${RENSEI_SECRET_KEY:?Put it in deploy/.env}
    RENSEI_URL: http://web:8700
    RENSEI_PUBLIC_URL: ${RENSEI_PUBLIC_URL:-http://127.0.0.1:8700}
    # These are passed on if they are set.
    OTEL_EXPORTER_OTLP_ENDPOINT:
    RENSEI_METRICS_TOKEN:
    RENSEI_TRUSTED_PROXIES:
  volumes: [home:/var/lib/rensei]
  networks: [default, servers]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-serving: &serving
  <<: *role
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    prepare: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -Ic
      - import urllib.request as u; u.urlopen("http://127.0.0.1:8700/readyz", timeout=5)
    interval: 15s
    start_period: 60s

services:
  prepare:
    <<: *role
    command: [rensei, serve, prepare, --close-local-pools]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  web:
    <<: *serving
    command: [rensei, serve, web]
    ports: ["127.0.0.1:8700:8700"]

  worker:
    <<: *serving
    command: [rensei, serve, worker]

  beat:
    <<: *serving
    command: [rensei, serve, beat]

  postgres:
    image: pgvector/pgvector:pg18
    # A statement holds people's text, so a failed one stays out of the log.
    command: [postgres, -c, jit=off, -c, log_min_error_statement=panic, -c, max_connections=300]
    restart: unless-stopped
    environment:
      DATABASE_PASSWORD: ${DATABASE_PASSWORD}
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql
      - ./database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    networks: [servers]
    healthcheck:
      # Over TCP, since the server that runs the first script listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 3s
      start_period: 60s

  redis:
    image: redis:8
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    networks: [servers]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s

networks:
  servers: {internal: true}

volumes:
  home:
  postgres:
