"""`periods`: rows with effective dates, each of which ends where the next one starts.

A period's own end is one that was supplied or entered. A run shortens it for a successor, and never
extends it. The ends that it derives are on record, so that they can move with their successors.
"""

from airflow_dtu.apply.handler import ApplyHandler, Ids, TablePaths
from airflow_dtu.apply.lifecycle.deletion import Deletion
from airflow_dtu.apply.lifecycle.missing_rows import Gone, MissingRows
from airflow_dtu.apply.lifecycle.timeline import Timeline
from airflow_dtu.database.expressions import Expression
from airflow_dtu.staging.input_rows import Fate
from airflow_dtu.staging.model import StagedField
from airflow_dtu.staging.rejects import RowFlags


class Periods(ApplyHandler):
    """The handler that writes periods, and the ends of those around them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.staging.spec.periods
        self._spec = self.staging.spec.periods

    def check(self) -> None:
        super().check()
        Timeline(self.ctx, self.staging)

    def write_main(self, later: TablePaths, *among: Expression) -> Ids:
        timeline = Timeline(self.ctx, self.staging)
        others = [field for field in self.staging.fields if field.column != timeline.end]
        # A rejected row must close no period. What is rejected later makes the step start over.
        self.main_pass(later, others, only_resolves=True).run(*among, writes=False)
        flags = RowFlags(self.ctx, self.staging.work)
        flags.reject_any(timeline.own_faults())
        while True:
            gone = self._missing()
            deletion = Deletion(self.ctx, gone, "periods") if gone else None
            if deletion:
                deletion.spare_referred()
            timeline.lay_out(gone, *among)
            if flags.record(timeline.faults()) is None:
                break
        if gone and deletion:
            gone.refuse_beyond(self._spec.limit)
            deletion.run()
            timeline.warn_of_kept_ends()
        timeline.move_neighbours()
        fields = [*others, StagedField.by_default(timeline.end)]
        # Stored periods make room before new ones come, as the table's own checks may demand.
        for overlay in timeline.overlays():
            own = self.main_pass(later, fields, has_written=True, overlay=overlay)
            written = self.write_by(own, overlay.has_row)
        timeline.record_derived_ends()
        return written.inserted

    def _missing(self) -> Gone | None:
        """The periods that `complete` deletes, if there are any."""
        if not self._spec.complete or self.ctx.is_partial_for(self.staging.spec):
            return None
        search, owner = MissingRows(self.ctx, self.staging, "complete"), self.staging.parent_fields
        search.within(owner, search.input.values(owner, [Fate.GOOD]))
        search.spare(
            owner, search.input.values(owner, (Fate.REJECTED, Fate.LEFT_OUT, Fate.SKIPPED))
        )
        gone = search.find(self.account(), owner, [Fate.GOOD])
        return gone if gone.count else None
