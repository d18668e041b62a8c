"""What Airflow's provider registry asks of a package."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-dtu",
        "name": "DTU",
        "description": "Load CSV, Excel and legacy tables into a live application database.",
    }
