# A cluster on one machine, to try it out. Temporal here is its development server.
#   export GLOVEBOX_TOKEN=$(openssl rand -hex 24) POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build
name: glovebox

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    GLOVEBOX_CONFIG: /etc/glovebox/config.json
    GLOVEBOX_TOKEN: ${GLOVEBOX_TOKEN:?set it to a long random text, which becomes the admin token}
    STORE_URL: postgres://glovebox:${POSTGRES_PASSWORD:?set it to a long random text of letters and digits}@postgres/glovebox?sslmode=disable
    TEMPORAL_ADDRESS: temporal:7233
  volumes:
    - ./kubernetes/config.json:/etc/glovebox/config.json:ro
  tmpfs: ["/tmp:size=64m"]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 4g
  cpus: 2
  pids_limit: 2048
  # A drain takes up to 30 s.
  stop_grace_period: 35s
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_started }

services:
  node-a:
    <<: *node
    ports: ["127.0.0.1:8080:8080"]

  node-b:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: glovebox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, glovebox]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # It keeps nothing: the nodes place every open run again from PostgreSQL.
  temporal:
    image: temporalio/temporal:latest
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    restart: unless-stopped

volumes:
  postgres:
