# docs/container.md explains this file, and lists the variables for each kind of channel.
services:
  tidings:
    build:
      context: .
      dockerfile: Containerfile
    restart: unless-stopped
    ports:
      # Plain HTTP, so only for this host and a proxy on it.
      - "127.0.0.1:8470:8470"
    environment:
      TIDINGS_SERVER__PUBLIC_URL: http://localhost:8470
      TIDINGS_SERVER__TIMEZONE: UTC
      TIDINGS_KEYS__ADMIN__ROLE: admin
      TIDINGS_KEYS__ADMIN__TOKEN__FILE: /run/secrets/admin-token
      # TIDINGS_CHANNELS__PHONE__TYPE: ntfy
      # TIDINGS_CHANNELS__PHONE__URL: https://ntfy.example.org
      # TIDINGS_RECIPIENTS__ADMIN__ADDRESSES__NTFY: a-long-random-topic
    secrets:
      - admin-token
    volumes:
      - data:/data
    # Longer than server.shutdown_timeout, for which the daemon goes on sending.
    stop_grace_period: 30s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

secrets:
  admin-token:
    file: secrets/admin-token

volumes:
  data:
