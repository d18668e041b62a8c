"""Write new passwords for docker-compose.yaml to .env, unless that file exists."""

import base64
import os
import secrets
import sys

PASSWORDS = ("ADMIN", "POSTGRES", "REDIS", "MSSQL_SA", "MSSQL_DTU")


def main() -> None:
    # SQL Server wants three kinds of characters, and URLs want none that need escaping.
    values = {f"{name}_PASSWORD": f"Aa1{secrets.token_hex(16)}" for name in PASSWORDS}
    values |= {name: secrets.token_hex(32) for name in ("API_SECRET", "JWT_SECRET")}
    values["FERNET_KEY"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
    try:
        descriptor = os.open(".env", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        sys.exit(".env exists, and the databases know its passwords. It stays as it is.")
    with os.fdopen(descriptor, "w") as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())
    print("Wrote .env. Airflow's user is admin, with the ADMIN_PASSWORD in that file.")


if __name__ == "__main__":
    main()
