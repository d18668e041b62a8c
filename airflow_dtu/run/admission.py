"""Decide whether a step runs now, and note that in the journal. One short transaction."""

from airflow_dtu.errors import CannotPreviewError, RefusedError, StoppedError
from airflow_dtu.journal.steps import DONE, State, StepLog, StepRow
from airflow_dtu.journal.store import now
from airflow_dtu.plan.partial_input import refuse_unprepared
from airflow_dtu.plan.selection import Selection
from airflow_dtu.plan.tree import BUILD, Plan, Task
from airflow_dtu.run.attempt import Attempt
from airflow_dtu.run.load_guard import LoadGuard
from airflow_dtu.run.pauses import Answer, NotYet
from airflow_dtu.run.questions import Questions
from airflow_dtu.run.stale_work import StaleWork, advice_on_new_step
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.rejects import RowFlags
from airflow_dtu.staging.storage import require_storage
from airflow_dtu.steps.context import StepContext


class Admission:
    """Decides whether a task runs now, is skipped, pauses or is refused."""

    def __init__(self, plan: Plan, ctx: StepContext, task: Task) -> None:
        self._plan = plan
        self._ctx = ctx
        self._task = task
        self._selection = Selection(plan, ctx)
        self._log = StepLog(ctx.journal, ctx.run_id)
        self._rows = self._log.read()

    def decide(
        self, answer: Answer | None, details: str, *, in_airflow: bool, may_be_stale: bool
    ) -> State | Exception:
        """RUNNING if the step is to run. Errors are returned, as the transaction must commit.

        `may_be_stale` says that the job may have been edited since the earlier steps ran.
        """
        task = self._task
        self._require_predecessors(in_airflow=in_airflow)
        if task.id not in self._rows and task.part_of:
            raise RefusedError(
                f"the run has no partition {task.id}. Run again from {task.step.needs[0]}."
            )
        if task.id not in self._rows:
            self._add()
        row = self._rows[task.id]
        if row.State in DONE and not row.Acknowledged:
            return State(row.State)  # a retry after the commit: it has taken effect
        self._refuse_unchecked(row)
        later = (self._rows.get(each.id) for each in self._plan.after(task))
        if row.State in DONE or any(each and each.State == State.COMPLETE for each in later):
            self.outdate()
        if reason := self._selection.reason_to_skip(task):
            self._log.set(task.id, State.SKIPPED, Note=reason, MadeFrom=None)
            return State.SKIPPED
        if task.id != BUILD:
            require_storage(self._ctx)
        self._require_current_inputs()
        refuse_unprepared(self._ctx, [task])  # the job may have been edited since build
        before = self._plan.before(task)
        stale = StaleWork(self._plan, self._ctx, before) if may_be_stale and before else None
        stale = stale if stale and stale.findings else None  # repeating may mend the errors too
        if not stale and (stopped := self._guard()):
            return stopped
        if self._ctx.database.is_preview:  # a preview asks nothing, and waits for nothing
            if not task.step.can_roll_back:
                raise CannotPreviewError("no rollback takes back the file that it writes.")
            return State.RUNNING
        questions = Questions(self._plan, self._ctx, task, self._rows)
        decision = questions.settle(answer, stale, details)
        return self._start(was_stale=bool(stale)) if decision is State.RUNNING else decision

    def _refuse_unchecked(self, row: StepRow) -> None:
        """An applied preview's steps take effect only in the transaction that compares them."""
        request, positions = self._ctx.request, self._plan.positions
        if not request.preview or self._ctx.database.is_enclosed:
            return
        if self._task.id == BUILD:
            raise RefusedError("the run applies a preview, so only its task in Airflow goes on.")
        is_previewed = row.Place < positions.get(request.stops_before or "", len(positions))
        if is_previewed and row.State in (*DONE, State.OUTDATED):
            raise RefusedError(
                "the run has applied a preview. To repeat this step would change what nobody has "
                "seen, so make a new preview."
            )

    def claim(self) -> Attempt:
        """Start the attempt that `decide` has allowed."""
        row = self._rows[self._task.id]
        return Attempt(self._ctx, self._task, row, self._log.claim(row))

    def _guard(self) -> StoppedError | None:
        guard = LoadGuard(self._plan, self._ctx, self._task, self._rows)
        guard.refuse_other_milestones_rows()
        if reason := guard.errors():
            error = StoppedError(f"{reason} The run stops before {self._task.id}.")
            self._log.set(self._task.id, State.STOPPED, Note=str(error))
            return error
        guard.refuse_unfinished_targets()
        return None

    def _start(self, *, was_stale: bool) -> State | Exception:
        task = self._task
        if was_stale and (stopped := self._guard()):
            return stopped
        if task not in self._plan.closing:
            self._log.set_all([each.id for each in self._plan.closing], State.PENDING)
        if deadline := task.step.waits_until(self._ctx):
            message = f"{task.id}: waiting for its file until {deadline:%Y-%m-%d %H:%M:%S} UTC."
            self._log.set(task.id, State.PENDING, Note=message)
            return NotYet(message, (deadline - now()).total_seconds())
        return State.RUNNING

    def _require_predecessors(self, *, in_airflow: bool) -> None:
        before = self._plan.before(self._task)
        for task in before:
            row = self._rows.get(task.id)
            if row is None:
                start, cautions = advice_on_new_step(self._plan, self._ctx, task)
                where = "there" if start == task.id else start
                raise RefusedError(
                    f"the earlier step {task.id} is new. Run again from {where}.{cautions}"
                )
            if row.State not in DONE:
                raise RefusedError(
                    f"the earlier step {task.id} is {row.State}. Run again from there."
                )
        if in_airflow:
            # Airflow has started this task, so it has seen those succeed.
            seen = [*(task.id for task in before), *self._task.partition_ids(self._rows)]
            unseen = [step_id for step_id in seen if not self._rows[step_id].Acknowledged]
            self._log.set_all(unseen, Acknowledged=1)

    def _add(self) -> None:
        """A step that the job has gained since the run began."""
        for step_id, row in self._rows.items():
            if row.State == State.COMPLETE and not self._plan.knows(step_id):
                raise RefusedError(
                    f"{self._task.id} is new, and {step_id}, which this run has completed, has "
                    f"left the job. If they are one step, give it `name: {step_id}`, so that it "
                    "does not run twice. If not, start a new run."
                )
        self._log.add({self._task.id: self._plan.positions[self._task.id]})
        self._rows = self._log.read()
        self.outdate()

    def outdate(self) -> None:
        """This step is to run again, so whatever followed it no longer holds."""
        tasks = [self._task, *self._plan.after(self._task)]
        rows = [self._rows[task.id] for task in tasks if task.id in self._rows]
        position = self._plan.positions.get(self._task.id, len(self._plan.positions))
        rows += [
            r for s, r in self._rows.items() if r.Place >= position and not self._plan.knows(s)
        ]
        stale = [
            row.StepID
            for row in rows
            if row.State in (*DONE, State.PAUSED, State.STOPPED) or row.Progress or row.Answer
        ]
        self._log.set_all(
            stale, State.OUTDATED, Acknowledged=0, Answer=None, AnsweredBy=None, Progress=None
        )
        self._log.renumber(self._plan.positions)
        filled = [
            work
            for work in (layout_of(self._ctx).flagged if stale else [])
            if self._ctx.work_log.rows_held(work.name)
            and self._ctx.work_log.has_shape(work.name, work.shape)
        ]
        for step_id in stale:
            self._log.forget_findings(step_id)
            for work in filled:
                RowFlags(self._ctx, work).lift(step_id)
        for row in rows:  # its rejects would count against the limits of the steps before it
            if row.State == State.FAILED and row.StepID != self._task.id:
                self._log.forget_findings(row.StepID)
        self._rows = self._log.read()

    def _require_current_inputs(self) -> None:
        """An edit that outdates a work table that this step reads, directly or not."""
        needed = self._selection.fillers(self._task)
        for task in needed:  # grows as it goes
            needed += [each for each in self._selection.fillers(task) if each not in needed]
        for task in self._plan.tasks.values():
            row = self._rows.get(task.id)
            if task in needed and row and row.State == State.COMPLETE:
                works = [w for w in layout_of(self._ctx).work_tables if w.filler == task.id]
                reshaped = not all(self._ctx.work_log.has_shape(w.name, w.shape) for w in works)
                if reshaped or row.Fingerprint != task.step.fingerprint:
                    start = BUILD if reshaped else layout_of(self._ctx).loader_of(task.id)
                    raise RefusedError(
                        f"the job has changed since {task.id} ran. Run again from {start}."
                    )
