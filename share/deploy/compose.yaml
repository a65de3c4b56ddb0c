# In this folder of a checkout:
#   (umask 077; printf '%s=%s\n' POSTGRES_PASSWORD "$(openssl rand -hex 16)" SEARXNG_SECRET "$(openssl rand -hex 16)" >.env)
#   docker compose up -d && docker compose logs gateway
name: aihummer

services:
  gateway:
    build:
      context: ../..
      dockerfile: share/deploy/Dockerfile
    image: aihummer
    pull_policy: never
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
      searxng:
        condition: service_started
    environment:
      AIHUMMER_DATABASE_URL: postgres://aihummer:${POSTGRES_PASSWORD:?see the top of compose.yaml}@postgres/aihummer
      AIHUMMER_PUBLIC_URL: ${AIHUMMER_PUBLIC_URL:-}
      SEARXNG_URL: http://searxng:8080
    ports:
      - 127.0.0.1:8765:8765
    volumes:
      # The master key is made here. Keep a copy of it.
      - gateway:/var/lib/aihummer
    init: true
    stop_grace_period: 30s
    shm_size: 1gb
    ulimits:
      nofile: 65536
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
      # Docker's defaults forbid the user namespaces and the fresh /proc that bubblewrap and Chromium's sandbox need.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: aihummer
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of compose.yaml}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, it answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=aihummer]
      interval: 2s
      retries: 60

  searxng:
    image: searxng/searxng:latest
    restart: unless-stopped
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?see the top of compose.yaml}
    volumes:
      - ./searxng.yml:/etc/searxng/settings.yml:ro

volumes:
  gateway:
  postgres:
