# docker compose up                       trains once on simulated data, then serves on 127.0.0.1:8000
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
        if [ -z "$$OWN_BUNDLES" ] && [ ! -e /models/current ]; then
          aha simulate --sessions 2000 --seed 0 --out /tmp/log
          aha train /tmp/log/train.csv --items /tmp/log/item_metadata.csv --models /models
        fi
    volumes:
      - demo-models:/models

  serve:
    <<: *confined
    image: aha-serving
    pull_policy: build
    build:
      context: .
      target: serving
    depends_on:
      train: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    environment:
      AHA_MODELS: /${AHA_MODELS:+own-}models
      AHA_REDIS_URL: redis://redis:6379${AHA_MODELS:+/1} # the demo's sessions stay apart from yours
      AHA_API_KEYS: ${AHA_API_KEYS:-}
      AHA_ALLOW_ANONYMOUS: "true" # only because the port is published on loopback
      AHA_WORKERS: ${AHA_WORKERS:-1}
    ports:
      - 127.0.0.1:${AHA_PORT:-8000}:8000
    volumes:
      - demo-models:/models:ro
      - type: bind
        source: ${AHA_MODELS:-./models}
        target: /own-models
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
  demo-models:
  redis:
