# docker compose up                       trains once on simulated data, then serves http://127.0.0.1:8000/demo
# AHA_MODELS=./models docker compose up   serves your own bundles, read-only, and trains nothing
name: aha

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  train:
    <<: *confined
    image: aha-${AHA_MODELS:+no-}training
    pull_policy: build
    build:
      context: .
      target: ${AHA_MODELS:+no-}training
    init: true
    network_mode: none
    environment:
      OWN_BUNDLES: ${AHA_MODELS:+yes}
      NUMBA_CACHE_DIR: /tmp/numba
      MPLCONFIGDIR: /tmp/matplotlib
    entrypoint: [sh, -ec]
    command:
      - |
        if [ -z "$$OWN_BUNDLES" ]; then
          aha demo --no-serve --folder /demo
        fi
    volumes:
      - demo:/demo

  serve:
    <<: *confined
    tmpfs: [/tmp, "/data:mode=1777"] # for the copy of the live catalogue
    image: aha-serving
    pull_policy: build
    build:
      context: .
      target: serving
    depends_on:
      train: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    environment:
      # Compose cannot say "unless set", so with your own bundles a prefix switches these two off.
      # The image then serves /models, and no page.
      - ${AHA_MODELS:+UNUSED_}AHA_MODELS=/demo/models
      - ${AHA_MODELS:+UNUSED_}AHA_DEMO=/demo/catalogue.json
      - AHA_REDIS_URL=redis://redis:6379${AHA_MODELS:+/1} # the demo's sessions stay apart from yours
      - AHA_API_KEYS=${AHA_API_KEYS:-}
      - AHA_ALLOW_ANONYMOUS=true # only because the port is published on loopback
      - AHA_WORKERS=${AHA_WORKERS:-1}
    ports:
      - 127.0.0.1:${AHA_PORT:-8000}:8000
    volumes:
      - demo:/demo:ro
      - type: bind
        source: ${AHA_MODELS:-./models}
        target: /models
        read_only: true
        bind: {create_host_path: false}
    stop_grace_period: 30s
    restart: unless-stopped

  redis:
    <<: *confined
    image: redis:7.2-bookworm
    user: redis
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 1m
    volumes:
      - redis:/data
    restart: unless-stopped

volumes:
  demo:
  redis:
