# Airflow with Celery, and a SQL Server that holds the sample application. See docs/docker.md.
x-airflow: &airflow
  image: airflow-dtu
  environment: &environment
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__AUTH_MANAGER: airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/config/passwords.json
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run python docker/write_env.py}
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run python docker/write_env.py}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run python docker/write_env.py}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?run python docker/write_env.py}@postgres/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${POSTGRES_PASSWORD}@postgres/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run python docker/write_env.py}@redis:6379/0
    AIRFLOW_CONN_HR: mssql://dtu:${MSSQL_DTU_PASSWORD:?run python docker/write_env.py}@mssql:1433/hr
  volumes:
    - dags:/opt/airflow/dags
    - logs:/opt/airflow/logs
    - config:/opt/airflow/config
    - ./plugins:/opt/airflow/plugins:ro
  depends_on:
    init: {condition: service_completed_successfully}
  restart: unless-stopped

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 20
    restart: unless-stopped

  redis:
    image: redis:7.2
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    restart: unless-stopped

  mssql:
    image: mcr.microsoft.com/mssql/server:2022-latest
    platform: linux/amd64
    environment:
      ACCEPT_EULA: ${ACCEPT_EULA:?add ACCEPT_EULA=Y to .env if you accept the SQL Server licence}
      MSSQL_SA_PASSWORD: ${MSSQL_SA_PASSWORD:?run python docker/write_env.py}
    ports: ["127.0.0.1:1433:1433"]
    volumes: [mssql:/var/opt/mssql]
    restart: unless-stopped

  init:
    <<: *airflow
    build: {context: ., dockerfile: docker/Dockerfile}
    command: [bash, -c, airflow db migrate && python /opt/dtu/docker/prepare.py]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run python docker/write_env.py}
      MSSQL_ADMIN_URL: mssql://sa:${MSSQL_SA_PASSWORD}@mssql:1433/master
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
      mssql: {condition: service_started}
    restart: "no"

  api-server:
    <<: *airflow
    command: api-server
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *airflow
    command: scheduler

  dag-processor:
    <<: *airflow
    command: dag-processor

  worker:
    <<: *airflow
    command: celery worker

volumes:
  config:
  dags:
  logs:
  mssql:
  postgres:
