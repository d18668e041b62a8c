"""Decide whether a step runs now, and note that in the journal. One short transaction."""

from airflow_dtu.errors import CannotPreviewError, RefusedError, StepError
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.steps import DONE, State, StepLog, StepRow
from airflow_dtu.plan.partial_input import refuse_unprepared
from airflow_dtu.plan.tree import BUILD, Plan, Task, tasks_of
from airflow_dtu.run.pauses import UNKNOWN_OUTCOME, Answer, Choice, NotYet, Pause
from airflow_dtu.staging.access import tables_read
from airflow_dtu.staging.flags import Flags
from airflow_dtu.staging.layout import layout_of
from airflow_dtu.staging.partitions import Split
from airflow_dtu.steps.context import Run


class Admission:
    def __init__(self, plan: Plan, run: Run, request: Request, task: Task) -> None:
        self._plan = plan
        self._run = run
        self._request = request
        self._task = task
        run.only = request.only
        self._log = StepLog(run.journal, run.id)
        self._rows = self._log.read()
        self.row: StepRow

    def decide(self, answer: Answer | None, *, in_airflow: bool) -> State | Exception:
        """RUNNING if the step is to run. Errors are returned, as the transaction must commit."""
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
        later = (self._rows.get(each.id) for each in self._plan.after(task))
        if row.State in DONE or any(each and each.State == State.COMPLETE for each in later):
            self.outdate()
        self.row = self._rows[task.id]
        if reason := self._reason_to_skip():
            self._log.set(task.id, State.SKIPPED, Note=reason)
            return State.SKIPPED
        self._require_current_inputs()
        refuse_unprepared(self._run, [task])  # the job may have been edited since build
        if self._run.database.rehearses:  # a preview asks nothing, and waits for nothing
            if not task.step.can_roll_back:
                raise CannotPreviewError("no rollback takes back the file that it writes.")
            return State.RUNNING
        decision = self._answered(pause, answer) if (pause := self._question()) else State.RUNNING
        if decision is State.RUNNING and task not in self._plan.closing:
            self._log.set_all([each.id for each in self._plan.closing], State.PENDING)
        if decision is State.RUNNING and (deadline := task.step.waits_until(self._run)):
            self._log.set(task.id, State.PENDING, Note=str(waiting := NotYet(task.id, deadline)))
            return waiting
        return decision

    def _require_predecessors(self, *, in_airflow: bool) -> None:
        before = self._plan.before(self._task)
        for task in before:
            row = self._rows.get(task.id)
            if row is None or row.State not in DONE:
                state = row.State if row else "new"
                raise RefusedError(f"the earlier step {task.id} is {state}. Run again from there.")
        if in_airflow:
            # Airflow has started this task, so it has seen those succeed.
            seen = [task.id for task in before]
            for name, whole in self._plan.partitioned.items():
                seen += [s for s in self._rows if whole is self._task and s.startswith(f"{name}[")]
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
        self._log.add({self._task.id: 0})
        for step_id, place in self._plan.places.items():
            if step_id == self._task.id or (
                step_id in self._rows and self._rows[step_id].Place != place
            ):
                self._log.set(step_id, Place=place)
        self._rows = self._log.read()
        self.outdate()

    def outdate(self) -> None:
        """This step is to run again, so whatever followed it no longer holds."""
        tasks = [self._task, *self._plan.after(self._task)]
        rows = [self._rows[task.id] for task in tasks if task.id in self._rows]
        stale = [row.StepID for row in rows if row.State in DONE or row.Progress]
        self._log.set_all(
            stale, State.OUTDATED, Acknowledged=0, Answer=None, AnsweredBy=None, Progress=None
        )
        filled = [
            work
            for work in (layout_of(self._run).flagged if stale else [])
            if self._run.work_log.rows_held(work.name)
            and self._run.work_log.has_shape(work.name, work.shape)
        ]
        for step_id in stale:
            self._log.forget_findings(step_id)
            for work in filled:
                Flags(self._run, work).lift(step_id)
        self._rows = self._log.read()

    def _reason_to_skip(self) -> str | None:
        task, milestone = self._task, self._run.settings.milestone
        if not task.applies(milestone):
            inactive = not any(task.applies(name) for name in self._plan.job.milestone_names)
            return "not active" if inactive else f"not for milestone {milestone}"
        if self._run.files and task.setting("on_partial") == "skip":
            return "the input is partial"
        is_optional = task.id != BUILD and task not in self._plan.closing and not task.part_of
        if self._request.only and is_optional and task not in self._selected():
            return f"only {self._request.only} runs"
        return None

    def _selected(self) -> list[Task]:
        """What `only` names, with the imports, fills and validations that it needs."""
        selected = tasks_of(self._plan.find(self._request.only or ""))
        step = self._task.step
        if self._task in selected or not (
            step.fills or step.only_judges or isinstance(step, Split)
        ):
            return selected
        for task in selected:  # grows as it goes
            if task.applies(self._run.settings.milestone):
                fillers = self._fillers(task)
                judges = [
                    t
                    for t in self._plan.before(task)
                    if t.step.only_judges and set(fillers) & set(self._fillers(t))
                ]
                selected += [each for each in (*fillers, *judges) if each not in selected]
        return selected

    def _fillers(self, task: Task) -> list[Task]:
        fillers = {*task.step.needs, *(work.filler for work in tables_read(self._run, task.step))}
        return [each for step_id, each in self._plan.tasks.items() if step_id in fillers]

    def _require_current_inputs(self) -> None:
        """An edit that outdates a work table that this step reads, directly or not."""
        needed = self._fillers(self._task)
        for task in needed:  # grows as it goes
            needed += [each for each in self._fillers(task) if each not in needed]
        for task in self._plan.tasks.values():
            row = self._rows.get(task.id)
            if task in needed and row and row.State == State.COMPLETE:
                works = [w for w in layout_of(self._run).work_tables if w.filler == task.id]
                reshaped = not all(self._run.work_log.has_shape(w.name, w.shape) for w in works)
                if reshaped or row.Fingerprint != task.step.fingerprint:
                    raise RefusedError(
                        f"the job has changed since {task.id} ran. "
                        f"Run again from {BUILD if reshaped else task.id}."
                    )

    def _question(self) -> Pause | None:
        task, row = self._task, self.row
        if row.InDoubt and not task.step.is_repeatable(self._run):
            return Pause(task.id, UNKNOWN_OUTCOME.format(step=task.id))
        if row.Answer == Choice.CONTINUE:
            return None
        own = task.step.question(self._run)
        if task.id == BUILD and self._run.settings.approval:
            milestone = self._run.settings.milestone
            own = (
                f"Milestone {milestone} needs approval before the first write. {own or ''}".strip()
            )
        if own:
            return Pause(
                task.id, own, (Choice.CONTINUE, Choice.ABORT) if task.id == BUILD else (*Choice,)
            )
        asked = [tasks_of(self._plan.find(name)) for name in self._breakpoints()]
        milestone = self._run.settings.milestone
        firsts = [
            next((each for each in tasks if each.applies(milestone)), None) for tasks in asked
        ]
        if task.breakpoint or task in firsts:
            return Pause(
                task.id, f"Breakpoint before {task.gate_of.id if task.gate_of else task.id}."
            )
        return None

    def _breakpoints(self) -> list[str]:
        return [name for name in self._request.breakpoints if name in self._plan.nodes]

    def _answered(self, pause: Pause, answer: Answer | None) -> State | Pause | StepError:
        task = self._task
        if answer is None:
            self._log.set(task.id, State.PAUSED, Note=pause.question)
            return pause
        if answer.choice not in pause.choices:
            raise RefusedError(f"{task.id} cannot be skipped. {pause.question}")
        self._log.set(task.id, Answer=answer.choice.value, AnsweredBy=answer.by)
        if answer.choice == Choice.ABORT:
            error = StepError(f"aborted by {answer.by}.")
            self._log.set(task.id, State.FAILED, Note=str(error))
            return error
        self._log.set(task.id, InDoubt=0)
        if answer.choice == Choice.SKIP:
            # A fill serves steps outside its group too, and changes no base table.
            group = (
                [t for t in tasks_of(task.gate_of) if not t.step.fills] if task.gate_of else [task]
            )
            self._log.set_all([t.id for t in group], State.SKIPPED, Note=f"skipped by {answer.by}")
            return State.SKIPPED
        return State.RUNNING
