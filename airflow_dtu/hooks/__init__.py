"""Airflow's connections and storage, in the forms that a run asks for."""
