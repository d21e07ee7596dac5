# Each host starts one of the two, in this folder:
#   docker compose up -d server
#   WORKER=room-a docker compose up -d worker
#
# The folders server/ and worker/ are the containers' homes, with their state and cache. Make yours
# first. If your user's id is not 1000, set OWNER to it.

x-farm: &farm
  build:
    context: ../..
    dockerfile: configs/lab/Dockerfile
    args:
      OWNER: ${OWNER:-1000}
  init: true
  restart: unless-stopped
  stop_grace_period: 1m

services:
  # server/ holds server.pem and server.key. For a token:
  #   docker compose run --rm -T server token create room-a --role worker
  server:
    <<: *farm
    profiles: [server]
    command: serve --workers --host 0.0.0.0 --tls-cert server.pem --tls-key server.key
    ports: ["8470:8470"]
    volumes: ["./server:/home/farm"]

  # worker/ holds farm.yaml, server.pem, the boards' keys in .ssh/, and the worker's variables.
  worker:
    <<: *farm
    profiles: [worker]
    command: worker --name ${WORKER:-room-a}
    env_file: worker/${WORKER:-room-a}.env
    volumes: ["./worker:/home/farm"]
