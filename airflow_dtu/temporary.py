"""Temporary files, whose faults are those of the temporary folder and not of the input."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from airflow_dtu.errors import StepError


def no_room(error: OSError) -> StepError:
    """The error for a temporary file that cannot be made or written."""
    # Python leaves `tempdir` unset if it could write to no folder at all.
    folder = tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
    return StepError(
        f"the temporary folder {os.fsdecode(folder)} cannot take the rows: "
        f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
    )


@contextmanager
def needing_room() -> Iterator[None]:
    """Explains an OSError of code that touches no other files than temporary ones."""
    try:
        yield
    except OSError as error:
        raise no_room(error) from error


def temporary_file() -> IO[bytes]:
    """Opens a file without a name, so that no personal data stays when the process is killed."""
    with needing_room():
        return tempfile.TemporaryFile()


def discard(file: IO[bytes]) -> None:
    """Closes a temporary file. Closing retries a failed write, whose error is already raised."""
    with suppress(OSError):
        file.close()
