# Sensus on PostgreSQL. It needs a sensus.yaml here, and POSTGRES_PASSWORD (letters and digits) in .env.
# The server prints its first key in `docker compose logs server`.
x-sensus: &sensus
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    SENSUS_DATABASE_URL: postgres://sensus:${POSTGRES_PASSWORD:?set it in .env}@postgres/sensus
  volumes:
    - { type: bind, source: ./sensus.yaml, target: /data/sensus.yaml, read_only: true }
  depends_on:
    postgres: { condition: service_healthy }

services:
  server:
    <<: *sensus
    env_file: [{ path: server.env, required: false }] # hook secrets, SENSUS_PUBLIC_URL
    ports: ["127.0.0.1:8787:8787"]

  connect:
    <<: *sensus
    command: connect
    env_file: [{ path: connect.env, required: false }] # the sources' tokens, which the server never gets
    healthcheck: { disable: true }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sensus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "sensus"]
      interval: 2s
      retries: 30

volumes:
  postgres:
