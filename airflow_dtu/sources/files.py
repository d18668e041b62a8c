"""Finds the files of a source, on disk or in remote storage."""

import glob
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from airflow_dtu.definition.source import FileFormat, Source
from airflow_dtu.errors import InputError
from airflow_dtu.sources.corrections import Spelling
from airflow_dtu.sources.records import MAX_FILES

_WILDCARD = re.compile(r"[*?\[]")


class NoFileError(InputError):
    """An entry of `file` matches nothing, or nothing yet."""


@dataclass(frozen=True)
class InputFile:
    path: Any
    """A Path, or Airflow's ObjectStoragePath."""
    label: str
    """The resolved path, without credentials."""
    format: FileFormat
    entry: int | None = None
    """Which entry of the source's `file` gives the format."""
    earlier: Spelling | None = None
    """For a sheet of a rejects workbook: how its rows were read the first time."""


def find_files(
    source: Source,
    folder: Path,
    expand: Callable[[str], str],
    open_remote: Callable[[str], Any],
) -> list[InputFile]:
    """The files in the order of the entries, and in name order within each."""
    found: dict[str, InputFile] = {}
    for place, entry in enumerate(source.file):
        pattern = expand(entry.path)
        remote = "://" in pattern
        label = _without_credentials(pattern) if remote else str(folder / portable(pattern))
        try:
            paths = _remote(pattern, open_remote) if remote else _local(pattern, folder)
            # Excel keeps a ~$ file beside every workbook that is open.
            paths = sorted((path for path in paths if not path.name.startswith("~$")), key=_by_name)
            if paths and source.files == "newest":
                paths = [max(reversed(paths), key=lambda path: state_of(path)[1] or datetime.min)]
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
            found.setdefault(name, InputFile(path, name, source.format_of(entry), place))
        if len(found) > MAX_FILES:
            raise InputError(
                f"{label}: more than {MAX_FILES:,} files match, which is the limit. "
                "Narrow the pattern, or move old files away with `archive`."
            )
    return list(found.values())


def given_file(source: Source, path: str, open_remote: Callable[[str], Any]) -> InputFile:
    """In the format of the entry of `file` that its name is most like. It is no pattern."""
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
    place = likeness.index(max(likeness))
    return InputFile(file, label, source.format_of(source.file[place]), place)


def state_of(path: Any) -> tuple[int, datetime | None]:
    """The size, and the time of the last change in UTC if the storage keeps it."""
    status = path.stat()
    changed = status.st_mtime
    if not changed:
        return status.st_size, None
    if not isinstance(changed, datetime):
        changed = datetime.fromtimestamp(changed, UTC)
    return status.st_size, changed.astimezone(UTC).replace(tzinfo=None)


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


def _without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _by_name(path: Any) -> list[str | int]:
    """Numbers count by their value, so that part_9 comes before part_10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
