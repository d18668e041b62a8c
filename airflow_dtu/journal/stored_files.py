"""Files in the job's database, where the API server and the workers both reach them."""

import json
import re
import secrets
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import partial
from typing import IO, Any

from airflow_dtu.database.connection import Row
from airflow_dtu.errors import RefusedError
from airflow_dtu.journal.schema import STORED_CHUNK, STORED_FILE
from airflow_dtu.journal.store import Journal, moment, now
from airflow_dtu.sources.corrections import Typed
from airflow_dtu.streams.limits import MB

LARGEST_UPLOAD = 50 * MB
ID_BITS = 52
"""A browser shows numbers of this size exactly."""
_UPLOAD = "upload://"

StoredFile = Row
Cells = dict[tuple[str, int], dict[str, Typed]]
"""By file and line, the texts that someone has typed into its columns."""


class FileKind(StrEnum):
    """What a stored file is for."""

    UPLOAD = "upload"
    CELLS = "correction"  # of an upload, as JSON: each row's file, line, and texts by column
    WORKBOOK = "workbook"  # the same, as a rejects workbook
    LOAD_FILE = "load file"
    REFUSAL = "refusal"  # of an undo, which names rows


def upload_path(upload: StoredFile) -> str:
    """What stands for an upload among the files of a run."""
    return f"{_UPLOAD}{upload.FileID}/{upload.Name}"


def upload_in(path: str) -> int | None:
    """The ID of the upload that a run's file is, if it is one."""
    id_ = path.removeprefix(_UPLOAD).partition("/")[0]
    return int(id_) if path.startswith(_UPLOAD) and id_.isdecimal() else None


def without_upload_ids(message: str) -> str:
    return re.sub(rf"{_UPLOAD}[0-9]+/", "", message)


class StoredFiles:
    """Stores, reads and deletes the files of one job."""

    def __init__(self, journal: Journal, job: str) -> None:
        self._journal = journal
        self._job = job

    def all(self, **equal: Any) -> list[StoredFile]:
        """The oldest first."""
        files = self._journal.select(STORED_FILE, Job=self._job, **equal)
        return sorted(files, key=lambda file: (moment(file.Stored) or now(), file.Name))

    def get(self, id_: int, **equal: Any) -> StoredFile:
        if found := self.all(FileID=id_, **equal):
            return found[0]
        raise RefusedError(
            "the file is no longer kept: `keep_runs` or `dtu forget` has removed it."
        )

    def corrections(self, preview: int) -> list[StoredFile]:
        """Those that were made after seeing this preview."""
        kinds = (FileKind.CELLS, FileKind.WORKBOOK)
        return [file for file in self.all(RunID=preview) if file.Kind in kinds]

    def typed_cells(self, corrections: Iterable[StoredFile]) -> Cells:
        """Those of these corrections together. A later one of a cell wins."""
        found: Cells = defaultdict(dict)
        for file in (each for each in corrections if each.Kind == FileKind.CELLS):
            for path, line, cells in json.loads(b"".join(self.read(file))):
                found[path, line].update(cells)
        return found

    def add(self, kind: FileKind, content: IO[bytes], id_: int | None = None, **about: Any) -> int:
        """Gives the file's ID."""
        id_, sizes = id_ or secrets.randbits(ID_BITS), list[int]()
        for chunk in iter(partial(content.read, MB), b""):
            packed = b64encode(zlib.compress(chunk, 1)).decode()
            self._journal.insert(STORED_CHUNK, FileID=id_, Place=len(sizes), Content=packed)
            sizes.append(len(chunk))
        about |= {"Bytes": sum(sizes), "Chunks": len(sizes), "Stored": now()}
        self._journal.insert(STORED_FILE, FileID=id_, Job=self._job, Kind=kind.value, **about)
        return id_

    def add_once(self, kind: FileKind, content: IO[bytes], id_: int, **about: Any) -> None:
        """Unless the file is there. Whoever brings the same one waits for this transaction."""
        database = self._journal.database
        database.lock_inserts(database.catalogue.table([self._journal.table(STORED_FILE).name]))
        if not self.all(FileID=id_):
            self.add(kind, content, id_, **about)

    def read(self, file: StoredFile) -> Iterator[bytes]:
        for place in range(file.Chunks):
            if not (chunk := self._journal.first(STORED_CHUNK, FileID=file.FileID, Place=place)):
                raise RefusedError(f"{file.Name} was removed while it was read.")
            yield zlib.decompress(b64decode(chunk.Content))

    def delete(self, files: Iterable[StoredFile]) -> None:
        for file in files:
            for spec in (STORED_FILE, STORED_CHUNK):
                self._journal.delete(spec, FileID=file.FileID)
