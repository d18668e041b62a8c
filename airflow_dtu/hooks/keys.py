"""The private PGP key that an Airflow connection holds."""

import json
from pathlib import Path

from airflow_dtu.errors import JobError
from airflow_dtu.hooks.connections import connection_named
from airflow_dtu.sources.records import PrivateKey


def private_key(connection_id: str) -> PrivateKey:
    """From the extra `private_key`, or the file in `key_file`. The password is its passphrase."""
    connection = connection_named(connection_id)
    try:
        extras = dict(json.loads(connection.extra or "{}", strict=False))
        text = extras.get("private_key") or Path(extras["key_file"]).expanduser().read_text("utf-8")
    except OSError as error:
        raise JobError(
            f'connection "{connection_id}": its key_file cannot be read: {error.strerror}.'
        ) from None
    except (KeyError, TypeError, ValueError):
        raise JobError(
            f'connection "{connection_id}" has no PGP key. Its extra must be JSON, with the '
            "ASCII-armoured key in private_key, or the path of such a file in key_file."
        ) from None
    return PrivateKey(connection_id, str(text), connection.password or None)
