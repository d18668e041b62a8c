"""How many rows each source brought in recent runs, and whether today's number is unusual."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import median_low

from airflow_dtu.definition.job import Job
from airflow_dtu.journal.runs import Outcome, Request, RunRow, Runs
from airflow_dtu.journal.schema import SOURCE_AUDIT
from airflow_dtu.journal.store import Journal, moment

MOST_RUNS = 15
FEWEST_TO_COMPARE = 3
FACTOR = 2
SMALLEST_DIFFERENCE = 5


@dataclass(frozen=True)
class Point:
    """The number of rows that a source brought in one run."""

    run: int
    started: datetime | None
    outcome: str | None
    rows: int


@dataclass(frozen=True)
class Trend:
    """A source's numbers of rows in the recent runs."""

    source: str
    points: list[Point]
    """The oldest first; the last is the run that is reported."""

    @property
    def rows(self) -> int:
        return self.points[-1].rows

    @property
    def usual(self) -> int | None:
        earlier = [point.rows for point in self.points[:-1] if point.outcome != Outcome.FAILED]
        return median_low(earlier) if len(earlier) >= FEWEST_TO_COMPARE else None

    @property
    def flag(self) -> str | None:
        if self.usual is None or abs(self.rows - self.usual) < SMALLEST_DIFFERENCE:
            return None
        if self.rows * FACTOR <= self.usual:
            return "far smaller"
        return "far larger" if self.rows >= self.usual * FACTOR else None


def read_trends(journal: Journal, job: Job, run: RunRow) -> list[Trend]:
    """Of the runs that have read a source's whole input. A correction says nothing of its size."""
    known = [r for r in Runs(journal, job).all(Milestone=run.Milestone) if r.RunID <= run.RunID]
    requests = {each.RunID: Request.from_json(each.Request) for each in known}
    whole = [r for r in known if not requests[r.RunID].files or requests[r.RunID].whole]
    runs = {each.RunID: each for each in whole[:MOST_RUNS]}
    if run.RunID not in runs:
        return []
    recent = journal.table(SOURCE_AUDIT).c.RunID.in_(list(runs))
    points: dict[str, list[Point]] = defaultdict(list)
    for audit in sorted(journal.select(SOURCE_AUDIT, recent), key=lambda a: (a.RunID, a.Source)):
        own = runs[audit.RunID]
        if requests[own.RunID].has_all_of(audit.Source):
            point = Point(own.RunID, moment(own.Started), own.Outcome, audit.RowsRead)
            points[audit.Source].append(point)
    return [Trend(name, found) for name, found in points.items() if found[-1].run == run.RunID]
