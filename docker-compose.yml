# A pool on one machine: Postgres, workers and the dashboard. See docs/pools.md.
#
#   export POSTGRES_PASSWORD=... FAIRTUNE_DASHBOARD_PASSWORD=...    (or put both in .env)
#   docker compose up -d --scale worker=4
#   docker compose run --rm submit studies/adult.toml
#   docker compose run --rm cli status

name: fairtune

x-storage: &storage
  FAIRTUNE_STORAGE: postgresql://fairtune@postgres:5432/fairtune
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your own}

x-fairtune: &fairtune
  build:
    context: .
    target: cpu
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *storage
  depends_on:
    postgres:
      condition: service_healthy

# One-off commands see this folder, or $FAIRTUNE_FOLDER, and write to it as $FAIRTUNE_USER.
x-tool: &tool
  <<: *fairtune
  profiles: [tools]
  # `up --build` skips services of other profiles, which would leave these on older code.
  pull_policy: build
  user: ${FAIRTUNE_USER:-1000:1000}
  working_dir: /project
  volumes:
    - ${FAIRTUNE_FOLDER:-.}:/project
  environment:
    <<: *storage
    HOME: /tmp
    USER: fairtune
    FAIRTUNE_DATA: /project/data

services:
  postgres:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairtune
      POSTGRES_DB: fairtune
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your own}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first fills the volume listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fairtune, -d, fairtune]
      interval: 2s
      timeout: 5s
      retries: 30

  worker:
    <<: *fairtune
    command: [worker, --device, cpu]
    restart: unless-stopped

  gpu-worker:
    <<: *fairtune
    profiles: [gpu]
    pull_policy: build
    build:
      context: .
      target: gpu
    command: [worker, --device, cuda]
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${FAIRTUNE_GPU:-0}"]
              capabilities: [gpu]

  dashboard:
    <<: *fairtune
    command: [dashboard, --host, 0.0.0.0, --port, "8080"]
    restart: unless-stopped
    environment:
      <<: *storage
      FAIRTUNE_DASHBOARD_PASSWORD: ${FAIRTUNE_DASHBOARD_PASSWORD:?set FAIRTUNE_DASHBOARD_PASSWORD to a password of your own}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8080}:8080

  submit:
    <<: *tool
    entrypoint: [fairtune, submit]
    command: [studies/adult.toml]

  cli:
    <<: *tool
    command: [status]

volumes:
  postgres:
