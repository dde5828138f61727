# Two nodes on one PostgreSQL. See docs/operations.md.
x-node: &node
  build: .
  command: [serve, --host, 0.0.0.0, --data, "postgres://onceover@postgres/onceover"]
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ONCEOVER_API_KEY: ${ONCEOVER_API_KEY:?Set ONCEOVER_API_KEY to 16 characters or more}
    ONCEOVER_SECRET_KEY: ${ONCEOVER_SECRET_KEY:?Set ONCEOVER_SECRET_KEY to 64 hex digits}
  volumes: ["${ONCEOVER_PROJECT:?Set ONCEOVER_PROJECT to the folder of your config}:/app:ro"]
  depends_on:
    postgres: { condition: service_healthy }
  init: true
  restart: unless-stopped
  # Longer than limits.stop_seconds, so that writes in flight can settle.
  stop_grace_period: 40s

services:
  first:
    <<: *node
    ports: ["127.0.0.1:4680:4680"]
  second:
    <<: *node
    ports: ["127.0.0.1:4681:4680"]
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: onceover
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, onceover]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
