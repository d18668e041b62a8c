"""Airflow's simple auth manager knows no permissions by DAG. This one does, for the user guest."""

import sys

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class AuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **asked):
        if user.username == "guest" and details and details.id:
            return details.id.startswith("open_")
        return super().is_authorized_dag(user=user, details=details, **asked)


def _keep_out(event, arguments):
    """The API server stands for another machine, which lacks the folders named only-on-workers."""
    touches_files = event in ("open", "os.listdir", "os.scandir", "sqlite3.connect")
    if touches_files and "only-on-workers" in str(arguments[0]):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])


if "api-server" in sys.argv:
    sys.addaudithook(_keep_out)
