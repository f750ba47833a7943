# docs/guides/service.md explains this file.
#
#   docker compose up --build                    your cloud, on 127.0.0.1:8090
#   docker compose up --build emulated-daemon    the emulator, on 127.0.0.1:8091; needs no account
name: cloudctl

x-cloudctl: &cloudctl
  build: .
  read_only: true
  # Playbooks write to these.
  tmpfs: [/tmp, '/home/node:uid=1000,gid=1000,mode=700']
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  # A core dump would hold the configuration's secrets.
  ulimits: { core: 0 }
  restart: unless-stopped
  # Time to finish the tasks in hand. Another process takes over whatever is cut off.
  stop_grace_period: 2m

x-healthcheck: &daemon-is-ready
  test:
    - CMD
    - node
    - -e
    - "fetch('http://127.0.0.1:8090/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"
  interval: 10s
  start_period: 30s

x-environment: &environment
  CLOUDCTL_CONFIG_DIR: /etc/cloudctl
  CLOUDCTL_STATE_DIR: /var/lib/cloudctl
  CLOUDCTL_REDIS_URL: redis://redis:6379/0

# The daemon and every worker need the same files, and the same seal.key in the state directory.
x-volumes: &volumes
  - ${CLOUDCTL_CONFIG_DIR:-.}:/etc/cloudctl:ro
  - state:/var/lib/cloudctl

# The emulated services share no database, token, key or provider with the real ones.
x-emulated-environment: &emulated-environment
  <<: *environment
  CLOUDCTL_REDIS_URL: redis://redis:6379/1
  GOOGLE_APPLICATION_CREDENTIALS: /etc/cloudctl/providers/credentials.json

x-emulated-volumes: &emulated-volumes
  - ./docs/emulated:/etc/cloudctl/providers:ro
  - ./profiles:/etc/cloudctl/profiles:ro
  - ./maps:/etc/cloudctl/maps:ro
  - emulated-state:/var/lib/cloudctl

services:
  redis:
    image: redis:7-bookworm
    # A write to the cloud follows its stored intent, so Redis must not forget what it confirmed.
    command: redis-server --dir /data --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: ['redis:/data']
    networks: [store]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s

  daemon:
    <<: *cloudctl
    command: serve --host 0.0.0.0 --port 8090 --no-worker --no-first-token
    environment:
      <<: *environment
      CLOUDCTL_TOKEN: ${CLOUDCTL_ADMIN_TOKEN:-}
    volumes: *volumes
    networks: [default, store]
    ports: ['127.0.0.1:8090:8090']
    healthcheck: *daemon-is-ready
    depends_on:
      redis: { condition: service_healthy }

  worker:
    <<: *cloudctl
    command: worker
    environment: *environment
    volumes: *volumes
    networks: [default, store]
    deploy: { replicas: 2 }
    depends_on:
      redis: { condition: service_healthy }

  emulator:
    <<: *cloudctl
    profiles: [emulator]
    command: emulator --host 0.0.0.0 --port 8089 --accept-any --address-ms 300 --instance-ms 1000 --delete-ms 600
    networks: [store]

  emulated-daemon:
    <<: *cloudctl
    profiles: [emulator]
    command: serve --host 0.0.0.0 --port 8090 --no-worker --no-first-token
    environment: *emulated-environment
    volumes: *emulated-volumes
    networks: [default, store]
    ports: ['127.0.0.1:8091:8090']
    healthcheck: *daemon-is-ready
    depends_on:
      redis: { condition: service_healthy }
      emulator: { condition: service_started }
      emulated-worker: { condition: service_started }

  emulated-worker:
    <<: *cloudctl
    profiles: [emulator]
    command: worker
    environment: *emulated-environment
    volumes: *emulated-volumes
    networks: [store]
    deploy: { replicas: 2 }
    depends_on:
      redis: { condition: service_healthy }

networks:
  store:
    internal: true

volumes:
  redis:
  state:
  emulated-state:
