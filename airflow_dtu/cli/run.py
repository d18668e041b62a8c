"""`dtu run`: runs a job in this process."""

import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from airflow_dtu.cli import shell
from airflow_dtu.cli.progress import ProgressBar
from airflow_dtu.cli.report import EXIT_STATUS, log_summary, show
from airflow_dtu.definition.job import DEFAULT_MILESTONE
from airflow_dtu.errors import JobError, RefusedError
from airflow_dtu.extract.source_step import SourceStep
from airflow_dtu.journal.runs import Outcome, Request
from airflow_dtu.journal.steps import State
from airflow_dtu.plan.tree import BUILD, Plan, Task
from airflow_dtu.report.model import RunReport, StepResult
from airflow_dtu.run.attended import drive
from airflow_dtu.run.past_runs import find_run
from airflow_dtu.run.pauses import step_to_repeat_from
from airflow_dtu.run.runner import Runner
from airflow_dtu.sources.file_overrides import parse_file_overrides


class Phases(NamedTuple):
    """Which of --build, --import and --execute a call asks for."""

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
    """The options of one `dtu run` or `dtu preview`."""

    milestone: str | None
    variables: list[str]
    only: str | None
    breakpoints: list[str]
    phases: Phases | None
    files: Sequence[str] = ()
    full: bool = False
    whole: bool = False


@contextmanager
def open_runner(plan: Plan, milestone: str | None) -> Iterator[tuple[Runner, ProgressBar]]:
    output = shell.console(stderr=True)
    previous = signal.signal(
        signal.SIGTERM, lambda *_: sys.exit(1)
    )  # as Ctrl-C: roll back, journal
    try:
        with shell.logging_for(plan.job, output), ProgressBar(plan, output) as bar:
            environment = shell.environment(bar.on_rows)
            with Runner(plan, milestone, environment, attended=True) as runner:
                yield runner, bar
    finally:
        signal.signal(signal.SIGTERM, previous)


def request_of(plan: Plan, call: Call) -> Request:
    if call.whole and not call.files:
        raise JobError("--whole is about the files that are given with --file.")
    return Request(
        shell.parse_variables(plan.job, call.variables),
        call.only,
        call.breakpoints,
        call.phases,
        parse_file_overrides(plan.job, call.files, Path.cwd()),
        call.full,
        call.whole,
    )


def run(path: Path, call: Call, *, as_json: bool) -> int:
    plan = shell.load_plan(path, call.milestone)
    phases = call.phases or ALL_PHASES
    request = request_of(plan, call)
    tasks = [task for task in plan.tasks.values() if phases.includes(task)]
    with open_runner(plan, call.milestone) as (runner, bar):
        if phases.build:
            runner.start(request, f"dtu run by {shell.user()}")
        else:
            _take_up_open_run(runner, request, phases)
        report = drive(runner, tasks, bar.on_step, finish=phases.execute)
    return print_ending(path, plan, report, as_json=as_json)


def _take_up_open_run(runner: Runner, request: Request, phases: Phases) -> None:
    if request.variables or request.only or request.breakpoints or request.files or request.full:
        raise JobError(
            "--var, --file, --full, --only and --break-at belong to the call that has --build."
        )
    job = runner.plan.job
    advice = "There is no open run. Start one with --build."
    try:
        last = find_run(job, runner.settings.milestone, shell.environment())
    except RefusedError:
        raise RefusedError(advice) from None
    if last.Outcome not in (None, Outcome.FAILED):
        raise RefusedError(advice)
    runner.resume(last.RunID)
    for task in runner.plan.tasks.values():
        if phases.import_ and isinstance(task.step, SourceStep):
            runner.restart_from(task.id)


def can_go_on(report: RunReport) -> bool:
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
            f"Continue without repeating: dtu continue {job} --anyway"
        )
    if paused and paused.id == BUILD:
        return f"Approve with: dtu continue {job}\nGive up with: dtu abandon {job}"
    if paused:
        verb = "Run it again" if paused.in_doubt else "Continue"
        return f"{verb} with: dtu continue {job}\nSkip it with: dtu continue {job} --skip"
    if start := _start_of_stopped_dataset(plan, report):
        return (
            f"After correcting the rows, run the job again, or: dtu continue {job} --from {start}"
        )
    if report.ended and can_go_on(report):
        return f"After fixing the cause, continue with: dtu continue {job}"
    return None


def print_ending(path: Path, plan: Plan, report: RunReport, *, as_json: bool) -> int:
    log_summary(plan.job, report)
    show(plan.job, report, as_json=as_json, with_steps=not report.tables)
    if plan.job.notify and report.ended and not as_json:
        shell.console().print("No mail is sent: `notify` is for runs in Airflow.")
    paused = next((step for step in report.steps if step.state == State.PAUSED), None)
    if not as_json and (advice := _advice(path, plan, report, paused)):
        shell.console().print(advice, soft_wrap=True)
    if report.outcome == Outcome.PAUSED and not paused:
        return 0  # the phases that were asked for are done
    return 2 if report.is_job_at_fault else EXIT_STATUS[report.outcome]
