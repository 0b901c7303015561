# Airflow, PostgreSQL, a Spark cluster and an S3 server on one host. From the project's folder:
#
#   echo "COMPOSE_PROJECT_NAME=my-project" > infra/.env
#   for name in POSTGRES_PASSWORD S3_SECRET_KEY AIRFLOW_PASSWORD AIRFLOW_SECRET AIRFLOW_FERNET_KEY; do
#     echo "$name=$(openssl rand -base64 32 | tr +/ -_)"
#   done >> infra/.env
#   docker compose --file infra/compose.yml up --build
#
# For Marquez, add COMPOSE_PROFILES=marquez and MARQUEZ_URL=http://marquez:5000 to infra/.env.

x-image: &image
  build: {context: .., dockerfile: infra/Dockerfile}
  init: true
  restart: unless-stopped

x-s3-client: &s3-client
  AWS_ENDPOINT_URL: http://s3:7070
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: headwater
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see the top of compose.yml}
  AWS_EC2_METADATA_DISABLED: "true"

x-airflow-environment: &airflow-environment
  <<: *s3-client
  HEADWATER_PROJECT: /project
  HEADWATER_DATABASE: postgresql://headwater:${POSTGRES_PASSWORD:?see the top of compose.yml}@postgres/headwater
  HEADWATER_LAKE: s3://lake
  HEADWATER_SPARK: ${SPARK_ENGINE:-sc://spark-connect:15002}
  OPENLINEAGE_URL: ${MARQUEZ_URL:-}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: &airflow-database postgresql+psycopg://headwater:${POSTGRES_PASSWORD:?}@postgres/airflow
  # Left alone, Airflow would want a second driver for this.
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC: *airflow-database
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?see the top of compose.yml}
  AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET:?see the top of compose.yml}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?}

x-airflow: &airflow
  <<: *image
  environment: *airflow-environment
  volumes:
    - airflow-logs:/airflow/logs
    - ../landing:/project/landing:ro
  depends_on:
    prepare: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: headwater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, headwater]
      interval: 5s
      retries: 24

  s3:
    image: versity/versitygw:v1.10.0
    restart: unless-stopped
    command: [--port, ":7070", posix, /data]
    environment:
      ROOT_ACCESS_KEY_ID: headwater
      ROOT_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
    volumes:
      - s3:/data

  prepare:
    <<: *airflow
    restart: "no"
    command:
      - sh
      - -c
      - airflow db migrate && python -c "import s3fs; s3fs.S3FileSystem().makedirs('lake', exist_ok=True)"
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_started}

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        printf '{"admin": "%s"}' "$$AIRFLOW_PASSWORD" > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"
        && exec airflow api-server
    environment:
      <<: *airflow-environment
      AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?see the top of compose.yml}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /airflow/passwords.json
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]

  spark-master:
    <<: *image
    command: [spark-class, org.apache.spark.deploy.master.Master, --host, spark-master]
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    ports:
      - 127.0.0.1:${SPARK_PORT:-8081}:8080

  spark-worker:
    <<: *image
    command: spark-class org.apache.spark.deploy.worker.Worker --cores 2 --memory 2g --work-dir /tmp/work spark://spark-master:7077
    environment: *s3-client
    deploy: {replicas: 2}
    depends_on: [spark-master]

  spark-connect:
    <<: *image
    # hadoop-aws is downloaded at the first start. Its version must be that of the Hadoop in pyspark.
    command: >-
      spark-submit --class org.apache.spark.sql.connect.service.SparkConnectServer
      --master spark://spark-master:7077
      --packages org.apache.hadoop:hadoop-aws:3.4.2
      --conf spark.driver.host=spark-connect
      --conf spark.executor.memory=2g
      --conf spark.sql.shuffle.partitions=8
      --conf spark.hadoop.fs.s3a.endpoint=http://s3:7070
      --conf spark.hadoop.fs.s3a.endpoint.region=us-east-1
      --conf spark.hadoop.fs.s3a.path.style.access=true
    environment: *s3-client
    depends_on: [spark-master]

  marquez:
    profiles: [marquez]
    image: marquezproject/marquez:0.51.1
    platform: linux/amd64
    restart: unless-stopped
    environment:
      MARQUEZ_CONFIG: /etc/marquez.yml
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - ./marquez.yml:/etc/marquez.yml:ro
    depends_on:
      postgres: {condition: service_healthy}

  marquez-web:
    profiles: [marquez]
    image: marquezproject/marquez-web:0.51.1
    platform: linux/amd64
    restart: unless-stopped
    environment: {MARQUEZ_HOST: marquez, MARQUEZ_PORT: "5000", WEB_PORT: "3000"}
    ports:
      - 127.0.0.1:${MARQUEZ_WEB_PORT:-3000}:3000
    depends_on: [marquez]

volumes:
  airflow-logs:
  postgres:
  s3:
