"""Follows the rows of a feed through their changes of key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dtu.definition.operation import Action


class Change(NamedTuple):
    """A row of a feed. Its key is a number that stands for the key's values."""

    place: int
    id: int | None
    """Its DTUID, unless it was rejected before it was staged."""
    key: int
    action: int | None
    before: int | None
    """If it gives a row a new key, the place of the row with the old one."""


class Move(NamedTuple):
    """A stored row gets another key. All moves of a level can be made at once."""

    level: int
    old: int | None
    new: int | None
    last: int | None
    """The DTUIDs of a row with the old key, of one with the new key, and of the family's last."""


@dataclass(eq=False)
class Family:
    """The changes of one row, under whatever keys."""

    is_stored: bool
    """False if another row has left its first key, so that it can only be new."""
    changes: list[Change] = field(default_factory=list)
    renames: list[tuple[Change, Change]] = field(default_factory=list)

    @property
    def is_deleted(self) -> bool:
        return self.changes[-1].action == Action.DELETE

    @property
    def origin(self) -> Change | None:
        """The first delete or row before an update. It has the key that the row is stored under."""
        naming = (each for each in self.changes if each.action in (Action.DELETE, Action.BEFORE))
        return next(naming, None) if self.is_stored else None


class Renames:
    """Sorts changes into families. Families that have shared a key form a group."""

    def __init__(self, changes: Iterable[Change]) -> None:
        """`changes` are in order, and are all those of each key that is given up or taken."""
        self.families: list[Family] = []
        self.clashes: list[Change] = []
        """Those that take a key which another row of the feed still has."""
        self._links: dict[int, int] = {}
        holders: dict[int, Family] = {}
        left: set[int] = set()
        by_place: dict[int, tuple[Change, Family]] = {}
        for change in changes:
            if change.before is not None:
                old, family = by_place.pop(change.before)
                if change.key in holders and not holders[change.key].is_deleted:
                    self.clashes.append(change)
                holders.pop(old.key, None)
                holders[change.key] = family
                left.add(old.key)
                family.renames.append((old, change))
                self._links[self.group_of(old.key)] = self.group_of(change.key)
            elif (found := holders.get(change.key)) is not None:
                family = found
            else:
                family = holders[change.key] = Family(is_stored=change.key not in left)
                self.families.append(family)
            family.changes.append(change)
            if change.action == Action.BEFORE:
                by_place[change.place] = change, family

    def group_of(self, key: int) -> int:
        links = self._links
        while (parent := links.get(key, key)) != key:
            links[key] = links.get(parent, parent)
            key = links[key]
        return key

    def moves(self) -> Iterator[Move]:
        """Each row goes straight to its last key. Rows that swap take the way that the feed has."""
        moving = [f for f in self.families if f.is_stored and f.renames and not f.is_deleted]
        ways = {f.renames[0][0].key: f.renames[-1][1].key for f in moving}
        circular = {self.group_of(key) for key in _in_circles(ways)}
        steps = []
        for family in moving:
            (old, _), (_, new) = family.renames[0], family.renames[-1]
            if self.group_of(old.key) in circular:
                steps += [(*rename, family) for rename in family.renames]
            elif old.key != new.key:
                yield Move(0, old.id, new.id, family.changes[-1].id)
        yield from _in_levels(sorted(steps, key=lambda step: step[0].place))


def _in_circles(ways: dict[int, int]) -> set[int]:
    rest = {old: new for old, new in ways.items() if old != new}
    for key in rest.keys() - rest.values():
        while key in rest:
            key = rest.pop(key)
    return set(rest)


def _in_levels(steps: Iterable[tuple[Change, Change, Family]]) -> Iterator[Move]:
    """In a level no row moves twice, and each new key is free or becomes free in it."""
    reached: dict[Family, int] = {}
    freed: dict[int, int] = {}
    for old, new, family in steps:
        level = max(reached.get(family, -1) + 1, freed.get(new.key, 0))
        reached[family] = freed[old.key] = level
        yield Move(level, old.id, new.id, family.changes[-1].id)
