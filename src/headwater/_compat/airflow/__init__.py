"""Uses of Airflow beyond its public interface: the inside of its API server, and how it serialises timetables."""
