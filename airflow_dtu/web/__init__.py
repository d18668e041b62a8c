"""The report's routes in Airflow's API server."""
