# From the repository's root: docker compose --env-file .env -f deploy/compose.yaml up -d --build
name: threadbot

x-threadbot: &threadbot
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: ../.env
  volumes: ["data:/data"]
  networks: [default, store]
  depends_on:
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 30s  # Work under way is given up to 25 s.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  REDIS_URL: redis://:${REDIS_PASSWORD:?add it to .env, such as from `openssl rand -hex 24`}@redis:6379/0
  DATA_DIR: /data

services:
  bot:
    <<: *threadbot
    command: [serve, --no-worker]
    environment:
      <<: *environment
      HTTP_HOST: 0.0.0.0
      HTTP_PORT: "8080"
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/readyz', trust_env=False).raise_for_status()"]
      start_period: 30s

  worker:
    <<: *threadbot
    command: [worker]
    environment: *environment
    mem_limit: 4g
    pids_limit: 2048

  redis:
    image: redis:8-alpine
    command:
      [redis-server, --requirepass, "${REDIS_PASSWORD}", --appendonly, "yes", --appendfsync, always,
       --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 120s
    restart: unless-stopped

networks:
  store: {internal: true}

volumes:
  data:
  redis:
