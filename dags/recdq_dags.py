"""The Airflow DAGs of every dataset in recdq.yaml."""

from recdq.airflow import build_dags

dags = build_dags(beside=__file__)
