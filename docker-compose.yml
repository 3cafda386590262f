# A local broker, the service, a producer of the demo stream, and the live view at http://127.0.0.1:8050.
# Not for production: one node, and no login.
name: incdbscan

x-app: &app
  build: .
  environment:
    INCDBSCAN_BOOTSTRAP_SERVERS: broker:19092
  depends_on:
    input-topic:
      condition: service_completed_successfully

services:
  broker:
    image: &kafka apache/kafka:4.2.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://broker:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server broker:19092 --list
      interval: 10s
      timeout: 20s
      start_period: 60s

  input-topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server broker:19092 --create --if-not-exists --topic events
    depends_on:
      broker:
        condition: service_healthy

  service:
    <<: *app
    command: >-
      run --input events --output records --alerts alerts --table clusters --group demo --metrics-port 9100
      --features x,y --id id --eps 0.5 --min-samples 8 --window 2500
    ports: ["127.0.0.1:9100:9100"]
    restart: on-failure
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9100/ready')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  watch:
    <<: *app
    command: watch --table clusters --alerts alerts --host 0.0.0.0 --allow-host localhost
    ports: ["127.0.0.1:8050:8050"]
    depends_on:
      service:
        condition: service_healthy

  producer:
    <<: *app
    entrypoint: [sh, -c]
    init: true
    command:
      - >-
        incdbscan demo --write-events demo.csv &&
        exec incdbscan produce demo.csv --topic events --id id --rate 200

volumes:
  kafka-data:
