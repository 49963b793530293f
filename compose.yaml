# A cluster of three nodes on one Docker host. docs/guides/deploy.md explains it.
#
#   (umask 077; printf 'AUTH_SECRET=%s\nCLUSTER_SECRET=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 32) > .env)
#   docker compose up --detach --wait
name: tidegate

x-settings: &settings
  TIDEGATE_AUTH_SECRET: ${AUTH_SECRET:?put one in .env, as the top of compose.yaml shows}
  TIDEGATE_CLUSTER_SECRET: ${CLUSTER_SECRET:?put one in .env, as the top of compose.yaml shows}
  TIDEGATE_CLUSTER_LISTEN: 0.0.0.0:7422
  TIDEGATE_CLUSTER_PEERS: node1:7422,node2:7422,node3:7422

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 15s # a node stops within ten
  mem_limit: 2g # the default limits follow it
  ulimits:
    nofile: 65536
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, /tidegate, snapshot, /healthcheck] # the image has no curl, and only a ready node answers a read
    interval: 10s
    timeout: 5s
    start_period: 1m

# The cluster knows a member by its host name, which Docker would otherwise change with the container.
services:
  node1:
    <<: *node
    hostname: node1
    environment:
      <<: *settings
      TIDEGATE_CLUSTER_ADVERTISE: node1:7422
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["node1:/data"]
  node2:
    <<: *node
    hostname: node2
    environment:
      <<: *settings
      TIDEGATE_CLUSTER_ADVERTISE: node2:7422
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["node2:/data"]
  node3:
    <<: *node
    hostname: node3
    environment:
      <<: *settings
      TIDEGATE_CLUSTER_ADVERTISE: node3:7422
    ports: ["127.0.0.1:8083:8080"]
    volumes: ["node3:/data"]

volumes:
  node1:
  node2:
  node3:
