"""Names of tables, columns and fields match without regard to case."""

from collections.abc import Iterable


def find(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate's own spelling of `name`. An exact match beats one in another case."""
    found = None
    for candidate in candidates:
        if candidate == name:
            return candidate
        if found is None and candidate.casefold() == name.casefold():
            found = candidate
    return found


def repeated(names: Iterable[str]) -> str | None:
    """The first name that occurs a second time."""
    seen: set[str] = set()
    for name in names:
        if name.casefold() in seen:
            return name
        seen.add(name.casefold())
    return None
