create database airflow;
create database marquez;
