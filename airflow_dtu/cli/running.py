"""`dtu run`, `dtu continue` and `dtu abandon`."""

import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from airflow_dtu.cli import setting_up
from airflow_dtu.cli.progress import ProgressBar
from airflow_dtu.cli.reporting import EXIT_STATUS, log_summary, show
from airflow_dtu.definition.job import DEFAULT_MILESTONE
from airflow_dtu.errors import JobError, RefusedError
from airflow_dtu.journal.runs import Outcome, Request, Runs, describe
from airflow_dtu.journal.steps import State
from airflow_dtu.plan.tree import BUILD, Plan, Task, tasks_of
from airflow_dtu.report.reading import RunReport, StepResult
from airflow_dtu.run.history import find_run, open_journal
from airflow_dtu.run.loop import drive
from airflow_dtu.run.pauses import Answer, Choice, step_to_repeat_from
from airflow_dtu.run.runner import Runner
from airflow_dtu.sources.given import given_files
from airflow_dtu.staging.source_step import SourceStep


class Phases(NamedTuple):
    build: bool
    import_: bool
    execute: bool

    def includes(self, task: Task) -> bool:
        if task.id == BUILD:
            return self.build
        return self.import_ if isinstance(task.step, SourceStep) else self.execute


ALL_PHASES = Phases(build=True, import_=True, execute=True)


@dataclass(frozen=True)
class Call:
    milestone: str | None
    variables: list[str]
    only: str | None
    breakpoints: list[str]
    phases: Phases | None
    files: Sequence[str] = ()
    full: bool = False


@contextmanager
def open_runner(plan: Plan, milestone: str | None) -> Iterator[tuple[Runner, ProgressBar]]:
    output = setting_up.console(stderr=True)
    previous = signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(1)
    )  # as Ctrl-C: roll back, journal
    try:
        with setting_up.logging_for(plan.job, output), ProgressBar(plan, output) as bar:
            environment = setting_up.environment(bar.on_rows)
            with Runner(plan, milestone, environment, attended=True) as runner:
                yield runner, bar
    finally:
        signal.signal(signal.SIGTERM, previous)


def request_of(plan: Plan, call: Call) -> Request:
    return Request(
        setting_up.parse_variables(plan.job, call.variables),
        call.only,
        call.breakpoints,
        call.phases,
        given_files(plan.job, call.files, Path.cwd()),
        call.full,
    )


def run(path: Path, call: Call, *, as_json: bool) -> int:
    plan = setting_up.load_plan(path, call.milestone)
    phases = call.phases or ALL_PHASES
    request = request_of(plan, call)
    tasks = [task for task in plan.tasks.values() if phases.includes(task)]
    with open_runner(plan, call.milestone) as (runner, bar):
        if phases.build:
            runner.start(request, f"dtu run by {setting_up.user()}")
        else:
            _take_up_open_run(runner, request, phases)
        report = drive(runner, tasks, finish=phases.execute, on_step=bar.on_step)
    return _close(path, plan, report, as_json=as_json)


def _take_up_open_run(runner: Runner, request: Request, phases: Phases) -> None:
    if request.variables or request.only or request.breakpoints or request.files or request.full:
        raise JobError(
            "--var, --file, --full, --only and --break-at belong to the call that has --build."
        )
    job = runner.plan.job
    advice = "There is no open run. Start one with --build."
    try:
        last = find_run(job, runner.settings.milestone, setting_up.environment())
    except RefusedError:
        raise RefusedError(advice) from None
    if last.Outcome not in (None, Outcome.FAILED):
        raise RefusedError(advice)
    runner.resume(last.RunID)
    for task in runner.plan.tasks.values():
        if phases.import_ and isinstance(task.step, SourceStep):
            runner.restart_from(task.id)


def continue_run(
    path: Path,
    milestone: str | None,
    *,
    skip: bool,
    anyway: bool,
    start: str | None,
    as_json: bool,
) -> int:
    last = find_run(setting_up.load_plan(path, milestone).job, milestone, setting_up.environment())
    plan = setting_up.load_plan(path, last.Milestone)
    restarted = tasks_of(plan.partition(start) or plan.find(start)) if start else []
    # To repeat an import is to read its partitions again.
    restarted += [plan.tasks[s] for t in restarted if not t.part_of for s in t.step.needs]
    with open_runner(plan, last.Milestone) as (runner, bar):
        earlier = runner.report(last.RunID)
        if not (start or _can_go_on(earlier)):
            raise RefusedError(f"{describe(last)} has finished: there is nothing to continue.")
        # Only a question that has been put is answered, and none while earlier steps repeat.
        asked = {s.id: s.note or "" for s in earlier.steps if s.state == State.PAUSED and not start}
        is_in_doubt = BUILD in asked or len(plan.job.milestone_names) > 1
        if runner.settings.approval and not milestone and is_in_doubt:
            raise RefusedError(
                f"the last run is {describe(last)}, in {last.Milestone}, which needs approval. "
                "Name the milestone that you mean with --milestone."
            )
        if skip and not asked:
            raise RefusedError("no step is paused. To skip a failed step, set `active: false`.")
        if start and plan.partition(start) and start not in (s.id for s in earlier.steps):
            raise JobError(f"{describe(last)} has no partition {start}.")
        runner.resume(last.RunID)
        for task in restarted:
            runner.restart_from(task.id)
        if anyway:
            runner.accept_stale_work(setting_up.user())
        choice = Choice.SKIP if skip else Choice.ANYWAY if anyway else Choice.CONTINUE
        answers = {s: Answer(choice, setting_up.user(), text) for s, text in asked.items()}
        # An approval covers the phases that were asked for.
        phases = (
            Phases(*runner.request.phases)
            if BUILD in asked and runner.request.phases
            else ALL_PHASES
        )
        tasks = [task for task in plan.tasks.values() if phases.includes(task)]
        report = drive(runner, tasks, answers=answers, finish=phases.execute, on_step=bar.on_step)
    return _close(path, plan, report, as_json=as_json)


def _can_go_on(report: RunReport) -> bool:
    is_stopped = any(step.state == State.STOPPED for step in report.steps)
    return report.ended is None or report.outcome == Outcome.FAILED or is_stopped


def _start_of_stopped_dataset(plan: Plan, report: RunReport) -> str | None:
    stopped = [plan.tasks.get(step.id) for step in report.steps if step.state == State.STOPPED]
    before = plan.before(stopped[0]) if stopped and stopped[0] else []
    members = [task for task in before if task.within("dataset")]
    return next(
        (t.id for t in members if t.within("dataset") == members[-1].within("dataset")), None
    )


def _advice(path: Path, plan: Plan, report: RunReport, paused: StepResult | None) -> str | None:
    job = shlex.quote(str(path))
    if report.milestone != DEFAULT_MILESTONE:
        job += f" --milestone {report.milestone}"
    if paused and (start := step_to_repeat_from(paused.note or "")):
        return (
            f"Repeat with: dtu continue {job} --from {start}\n"
            f"Go on all the same with: dtu continue {job} --anyway"
        )
    if paused and paused.id == BUILD:
        return f"Approve with: dtu continue {job}\nGive up with: dtu abandon {job}"
    if paused:
        verb = "Run it again" if paused.in_doubt else "Go on"
        return f"{verb} with: dtu continue {job}\nSkip it with: dtu continue {job} --skip"
    if start := _start_of_stopped_dataset(plan, report):
        return f"Once the rows are mended, run the job again, or: dtu continue {job} --from {start}"
    if report.ended and _can_go_on(report):
        return f"Once the cause is mended, go on with: dtu continue {job}"
    return None


def _close(path: Path, plan: Plan, report: RunReport, *, as_json: bool) -> int:
    log_summary(plan.job, report)
    show(plan.job, report, as_json=as_json, with_steps=not report.tables)
    if plan.job.notify and report.ended and not as_json:
        setting_up.console().print("No mail is sent: `notify` is for runs in Airflow.")
    paused = next((step for step in report.steps if step.state == State.PAUSED), None)
    if not as_json and (advice := _advice(path, plan, report, paused)):
        setting_up.console().print(advice, soft_wrap=True)
    if report.outcome == Outcome.PAUSED and not paused:
        return 0  # the phases that were asked for are done
    return 2 if report.is_job_at_fault else EXIT_STATUS[report.outcome]


def abandon(path: Path, milestone: str | None) -> None:
    job, environment = setting_up.load_plan(path, milestone).job, setting_up.environment()
    last = find_run(job, milestone, environment)
    if last.Outcome not in (None, Outcome.FAILED):
        raise RefusedError(f"{describe(last)} has finished: there is nothing to abandon.")
    with open_journal(job, last.Milestone, environment) as journal, journal.database.transaction():
        Runs(journal, job).abandon(last.RunID, last.Error or f"abandoned by {setting_up.user()}.")
    print(f"Abandoned {describe(last)}. What its steps have committed stays.")
