FROM apache/airflow:3.3.2
COPY --chown=airflow:0 . /opt/dtu
# Naming Airflow's version keeps pip from replacing it.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/opt/dtu[postgres,sftp,pgp]" \
    && mkdir -p /opt/airflow/config
