# One image for Airflow and for Spark, since a job's UDFs need the same Python on both sides.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless git procps \
    && rm -rf /var/lib/apt/lists/*

# A name in brackets is copied only if it is there: a fork has the library and its lock, and another project does not.
WORKDIR /build
COPY infra/install.sh pyproject.toml README.m[d] requirements.loc[k] ./
COPY sr[c] src
COPY wheel[s] wheels
RUN PIP_NO_CACHE_DIR=1 sh install.sh

RUN useradd --create-home headwater && install --directory --owner headwater /project /airflow /airflow/logs
COPY --chown=headwater . /project
USER headwater
WORKDIR /project
ENV AIRFLOW_HOME=/airflow AIRFLOW__CORE__DAGS_FOLDER=/project/dags
