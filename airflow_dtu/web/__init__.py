"""The pages in Airflow's API server."""
