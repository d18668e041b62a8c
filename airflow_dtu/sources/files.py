"""Finds the files of a source, on disk or in remote storage."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from io import BytesIO
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import IO, Any

from airflow_dtu.definition.formats import format_named_by
from airflow_dtu.definition.source import FileFormat, Source
from airflow_dtu.errors import InputError
from airflow_dtu.sources.corrections import DetectedFormat, Typed
from airflow_dtu.sources.records import MAX_FILES, PrivateKey
from airflow_dtu.streams.limits import MB

_WILDCARD = re.compile(r"[*?\[]")
_UPLOADS = (".filepart", ".part", ".partial", ".crdownload")
_TIME_NAMES = ("mtime", "LastModified", "last_modified", "updated", "lastModifiedDateTime")


class NoFileError(InputError):
    """An entry of `file` matches nothing, or nothing yet."""


@dataclass(frozen=True)
class InputFile:
    """A file to read, with its format settings."""

    path: Any
    """A Path, a HeldFile, or Airflow's ObjectStoragePath."""
    label: str
    """The resolved path, without credentials."""
    format: FileFormat
    entry: int | None = None
    """Which entry of the source's `file` gives the format."""
    original_format: DetectedFormat | None = None
    """For a sheet of a rejects workbook: how its rows were read the first time."""
    preferred_sheet: str | None = None
    """The sheet to read if the workbook has it and the job names none."""
    key: PrivateKey | None = None
    """The one that `decrypt` names."""
    corrections: Sequence[tuple[int, "Correction"]] = ()
    """The oldest first, each after the number of the preview in which it was made."""

    def with_key(self, key_of: Callable[[str], PrivateKey]) -> "InputFile":
        """Adds the PGP key now, as the reading thread must not ask Airflow for a connection."""
        return replace(self, key=key_of(self.format.decrypt)) if self.format.decrypt else self


Correction = Mapping[int, Mapping[str, Typed]] | InputFile
"""Texts by line and column, or a sheet of a rejects workbook."""


@dataclass(frozen=True)
class HeldFile:
    """A file in memory, which is read like one in remote storage."""

    name: str
    content: bytes = field(repr=False)

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix

    def is_file(self) -> bool:
        return True

    def open(self, _mode: str) -> IO[bytes]:
        return BytesIO(self.content)

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=len(self.content), st_mtime=None)


def find_files(
    source: Source, folder: Path, expand: Callable[[str], str], open_remote: Callable[[str], Any]
) -> list[InputFile]:
    """The files in the order of the entries, and in name order within each."""
    found: dict[str, InputFile] = {}
    for index, entry in enumerate(source.file):
        pattern = expand(entry.path)
        remote = "://" in pattern
        label = _without_credentials(pattern) if remote else str(folder / portable(pattern))
        try:
            paths = _remote(pattern, open_remote) if remote else _local(pattern, folder)
            paths = sorted((p for p in paths if not _is_unfinished(p.name, pattern)), key=_by_name)
            if paths and source.files == "newest":
                paths = [_newest(paths, label)]
        except OSError as error:
            raise InputError(f"{label}: cannot be searched: {reason_of(error)}.") from error
        except (ValueError, ImportError) as error:
            advice = "Check the URL, and that its Airflow provider is installed."
            raise InputError(
                f"{label}: {_without_credentials(str(error))}. "
                + (advice if remote else "Correct `file`.")
            ) from error
        if not paths:
            raise NoFileError(f"{label}: no file matches. Put it there, or correct `file`.")
        for path in paths:
            name = _without_credentials(str(path)) if remote else str(path.resolve())
            found.setdefault(name, InputFile(path, name, source.format_of(entry), index))
        if len(found) > MAX_FILES:
            raise InputError(
                f"{label}: more than {MAX_FILES:,} files match, which is the limit. "
                "Narrow the pattern, or move old files away with `archive`."
            )
    return list(found.values())


def override_file(source: Source, path: str, open_remote: Callable[[str], Any]) -> InputFile:
    """A run's own file (no pattern), in the format of the `file` entry most like its name."""
    label = _without_credentials(path)
    try:
        file = open_remote(path) if "://" in path else Path(path)
        is_there = file.is_file()
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"{label}: cannot be read: {_without_credentials(str(error))}.") from error
    if not is_there:
        raise NoFileError(f"{label}: there is no such file. Check the path that the run was given.")
    likeness = [
        (PurePath(file.name).match(pattern.name or "*"), pattern.suffix == file.suffix)
        for pattern in (PurePath(portable(entry.path)) for entry in source.file)
    ]
    if not likeness:
        return InputFile(file, label, source)
    index = likeness.index(max(likeness))
    format = source.format_of(source.file[index])
    if not any(likeness[index]):  # such as the corrected plain copy of an encrypted file
        is_encrypted = file.name.lower().endswith((".pgp", ".gpg", ".asc"))
        own = {"format": format_named_by(file.name) or format.format}
        format = format.model_copy(update=own if is_encrypted else {**own, "decrypt": None})
    return InputFile(file, label, format, index)


def _newest(paths: list[Any], label: str) -> Any:
    """Of files with the same time, the last by name."""
    times = [state_of(path)[1] for path in paths]
    if not all(times):
        raise InputError(
            f"{label}: the storage does not tell when its files were changed, so the newest is "
            "unknown. Remove `files: newest`, and name the file or use `archive`."
        )
    return paths[max((time, index) for index, time in enumerate(times))[1]]


def state_of(path: Any) -> tuple[int, datetime | None]:
    """The size, and the time of the last change in UTC if the storage keeps it."""
    status = path.stat()
    # Airflow's `st_mtime` knows only two of the names that storages have for the time.
    named = [status.get(name) for name in _TIME_NAMES] if isinstance(status, Mapping) else []
    changed = next(filter(None, named), None) or status.st_mtime
    if not changed:
        return status.st_size, None
    if isinstance(changed, str):
        parse = datetime.fromisoformat if changed[0].isdigit() else parsedate_to_datetime
        changed = parse(changed)
    elif not isinstance(changed, datetime):
        changed = datetime.fromtimestamp(changed, UTC)
    if changed.tzinfo:
        changed = changed.astimezone(UTC).replace(tzinfo=None)
    return status.st_size, changed


def reason_of(error: OSError) -> str:
    return _without_credentials(error.strerror or f"{type(error).__name__} {error}")


def portable(pattern: str) -> str:
    return os.path.expanduser(pattern.replace("\\", "/"))  # noqa: PTH111 (Path's may raise)


def _local(pattern: str, folder: Path) -> list[Path]:
    pattern = portable(pattern)
    # "report [final].csv" is a name before it is a pattern.
    if (folder / pattern).is_file():
        return [folder / pattern]
    # Unlike Path.glob, this takes absolute patterns and leaves out hidden files.
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder / name for name in names if (folder / name).is_file()]


def _remote(url: str, open_remote: Callable[[str], Any]) -> list[Any]:
    wildcard = _WILDCARD.search(url, url.find("/", url.index("://") + 3))
    if wildcard is None:
        paths = [open_remote(url)]
    else:
        cut = url.rindex("/", 0, wildcard.start()) + 1
        paths = list(open_remote(url[:cut]).glob(url[cut:]))
    return [path for path in paths if path.is_file()]


def _is_unfinished(name: str, pattern: str) -> bool:
    """Excel keeps a ~$ file beside an open workbook, and uploads have a name of their own."""
    is_upload = name.lower().endswith(_UPLOADS) and not pattern.lower().endswith(_UPLOADS)
    return is_upload or name.startswith("~$")


def _without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _by_name(path: Any) -> tuple[str, str]:
    """Numbers count by their value, so that part_9 comes before part_10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(64), str(path)), str(path)


def checksum_of(path: Any) -> str:
    """The SHA-256 of a local or remote file."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(MB):
            digest.update(chunk)
    return digest.hexdigest()
