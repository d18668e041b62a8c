"""Airflow's simple auth manager knows no permissions by DAG. This one does, for the user guest."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class AuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **asked):
        if user.username == "guest" and details and details.id:
            return details.id.startswith("open_")
        return super().is_authorized_dag(user=user, details=details, **asked)
