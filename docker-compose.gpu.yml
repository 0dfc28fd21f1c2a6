# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  serve:
    image: aha-serving-gpu
    build:
      target: serving-gpu
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
