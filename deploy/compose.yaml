# linkcast with Kafka and Postgres on one machine. Every port is published on loopback only.
#
#   printf 'POSTGRES_PASSWORD=%s\nAPI_TOKEN=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) >deploy/.env
#   docker compose --file deploy/compose.yaml up --build
name: linkcast

services:
  linkcast:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: linkcast:0.1.0
    environment:
      LINKCAST_KAFKA__BROKERS: kafka:19092
      LINKCAST_DATABASE__URL: postgresql://linkcast@postgres/linkcast
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      LINKCAST_API__HOST: 0.0.0.0
      LINKCAST_API__TOKEN: ${API_TOKEN:?set it in deploy/.env}
    ports:
      - 127.0.0.1:8780:8780
      - 127.0.0.1:8781:8781
    depends_on:
      kafka: {condition: service_started}
      postgres: {condition: service_healthy}
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: linkcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=linkcast]
      interval: 5s
    volumes:
      - postgres:/var/lib/postgresql
    restart: unless-stopped

volumes:
  kafka:
  postgres:
