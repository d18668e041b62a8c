"""The commands and their options. Each hands over to a module that does the work."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from airflow_dtu.errors import DtuError, JobError

app = typer.Typer(
    help="Load files and legacy tables into a live database, and run migration rule lists.",
    epilog="Exit status: 0 succeeded, 1 failed, 2 mistake in the command or the job file, "
    "3 more rejects than accepted or an error report with rows, 4 paused, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.", show_default=False)]
Milestone = Annotated[
    str | None, typer.Option(metavar="M", help="The milestone. By default the job's first.")
]
RunMilestone = Annotated[
    str | None, typer.Option(metavar="M", help="The milestone. By default the one that ran last.")
]
Variables = Annotated[
    list[str] | None, typer.Option("--var", metavar="K=V", help="Set a variable. Repeatable.")
]
Files = Annotated[
    list[str] | None,
    typer.Option(
        "--file",
        metavar="SOURCE=PATH",
        help="Load only this file, such as corrected rejects, as partial input. Repeatable.",
    ),
]
Whole = Annotated[
    bool,
    typer.Option("--whole", help="Each --file is its source's whole input, so `absent` applies."),
]
Only = Annotated[
    str | None,
    typer.Option(metavar="STEP", help="Run one step or group, with the imports it needs."),
]
Full = Annotated[
    bool, typer.Option("--full", help="Load all rows, even those that `changes` would skip.")
]
RecordStaging = Annotated[
    str, typer.Argument(metavar="STAGING", help="A staging table of the job.")
]
RecordKey = Annotated[list[str], typer.Argument(metavar="KEY...", help="The record's key values.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]
Json = Annotated[bool, typer.Option("--json", help="Print only the report, as JSON.")]


def _file(text: str, metavar: str = "PATH.xlsx") -> Any:
    return typer.Option(metavar=metavar, help=text)


@app.command()
def run(
    job: JobFile,
    milestone: Milestone = None,
    variables: Variables = None,
    files: Files = None,
    whole: Whole = False,
    full: Full = False,
    only: Only = None,
    break_at: Annotated[
        list[str] | None, typer.Option(metavar="STEP", help="Pause before this step. Repeatable.")
    ] = None,
    build: Annotated[
        bool, typer.Option("--build", help="Start a run and empty the work tables.")
    ] = False,
    import_: Annotated[bool, typer.Option("--import", help="Read the sources.")] = False,
    execute: Annotated[
        bool, typer.Option("--execute", help="Run the steps, and finalize.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run the job here, with no scheduler and no Airflow database."""
    from airflow_dtu.cli import run

    phases = run.Phases(build, import_, execute) if build or import_ or execute else None
    call = run.Call(
        milestone, variables or [], only, break_at or [], phases, files or [], full, whole
    )
    raise typer.Exit(run.run(job, call, as_json=as_json))


@app.command()
def preview(
    job: JobFile,
    milestone: Milestone = None,
    variables: Variables = None,
    files: Files = None,
    whole: Whole = False,
    full: Full = False,
    only: Only = None,
    changes: Annotated[
        int, typer.Option(metavar="N", min=0, help="Show N changed fields; --json gives all.")
    ] = 50,
    as_json: Json = False,
) -> None:
    """Show what a run would change, without saving anything."""
    from airflow_dtu.cli import preview, run

    call = run.Call(milestone, variables or [], only, [], None, files or [], full, whole)
    raise typer.Exit(preview.preview(job, call, changes, as_json=as_json))


@app.command("continue")
def continue_(
    job: JobFile,
    milestone: RunMilestone = None,
    skip: Annotated[
        bool, typer.Option("--skip", help="Skip the step or group that is paused.")
    ] = False,
    anyway: Annotated[
        bool,
        typer.Option("--anyway", help="Continue even if finished steps or approvals are outdated."),
    ] = False,
    from_: Annotated[
        str | None,
        typer.Option("--from", metavar="STEP", help="Run this step and all after it again."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Continue the last failed or paused run."""
    from airflow_dtu.cli import continue_

    raise typer.Exit(
        continue_.continue_run(
            job, milestone, skip=skip, anyway=anyway, start=from_, as_json=as_json
        )
    )


@app.command()
def abandon(job: JobFile, milestone: RunMilestone = None) -> None:
    """Give up an unfinished run, so that a new one can start."""
    from airflow_dtu.cli import abandon

    abandon.abandon(job, milestone)


@app.command()
def check(job: JobFile, milestone: Milestone = None, variables: Variables = None) -> None:
    """Find mistakes in the job, the schema and the files. Writes nothing."""
    from airflow_dtu.cli import check

    raise typer.Exit(check.check(job, milestone, variables or []))


@app.command()
def plan(
    job: JobFile,
    milestone: Milestone = None,
    sql: Annotated[
        bool, typer.Option("--sql", help="Also print their SQL. Reads the schema.")
    ] = False,
) -> None:
    """Print the steps in order."""
    from airflow_dtu.cli import plan

    plan.plan(job, milestone, with_sql=sql)


@app.command()
def report(
    job: JobFile,
    run: Annotated[
        int | None, typer.Option(metavar="N", help="The run. By default the last.")
    ] = None,
    milestone: RunMilestone = None,
    html: Annotated[Path | None, _file("Write the report as one web page.", "PATH")] = None,
    rejects: Annotated[Path | None, _file("Write the rejected rows, to correct and load.")] = None,
    results: Annotated[Path | None, _file("Write the reconciliation and the reports.")] = None,
    missing: Annotated[
        Path | None, _file("Add the values that the value maps lack to a workbook.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a run did."""
    from airflow_dtu.cli import report

    files = report.Files(results, missing, html, rejects)
    raise typer.Exit(report.report(job, milestone, run, as_json=as_json, files=files))


@app.command()
def init(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The files to load. Each needs a header."),
    ],
    into: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TABLE",
            help="The base table, once for each file. By default the one named like the file.",
        ),
    ] = None,
    datasource: Annotated[
        str | None,
        typer.Option(
            metavar="D",
            help="An Airflow connection id, or a database URL. --add-to takes the job's.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        _file("The job file to create. By default named after the first table.", "PATH"),
    ] = None,
    add_to: Annotated[Path | None, _file("Add to this job, and keep all its text.", "JOB")] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the one that fits the table.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="By default utf-8.")] = None,
) -> None:
    """Draft a job from files and their tables, or add them to a job."""
    from airflow_dtu.cli import init

    options = {name: value for name, value in (("sheet", sheet), ("encoding", encoding)) if value}
    init.init(init.Call(files, into or [], options), datasource, output, add_to)


@app.command()
def undo(
    job: JobFile,
    run: Annotated[
        int | None, typer.Option(metavar="N", help="The run. By default the last.")
    ] = None,
    milestone: RunMilestone = None,
    partial: Annotated[
        bool,
        typer.Option("--partial", help="Undo the imports even if other changes cannot be undone."),
    ] = False,
    yes: Yes = False,
) -> None:
    """Reverse the changes that a run's imports have made."""
    from airflow_dtu.cli import undo

    undo.undo(job, milestone, run, yes=yes, partial=partial)


@app.command()
def history(
    job: JobFile,
    staging: RecordStaging,
    key: RecordKey,
    milestone: RunMilestone = None,
) -> None:
    """Show which run and line changed which field of a record."""
    from airflow_dtu.cli import history

    history.history(job, milestone, staging, key)


@app.command()
def forget(
    job: JobFile,
    staging: RecordStaging,
    key: RecordKey,
    milestone: RunMilestone = None,
    yes: Yes = False,
) -> None:
    """Erase a record from the history, the rejects and the work tables."""
    from airflow_dtu.cli import forget

    forget.forget(job, milestone, staging, key, yes=yes)


@app.command()
def loaded(
    job: JobFile,
    exports: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXPORT]...",
            help="Such as VBAK.5, or 5 for all of run 5. Without any, lists them.",
        ),
    ] = None,
    milestone: RunMilestone = None,
    reset: Annotated[
        bool,
        typer.Option(
            "--reset",
            help="The arguments are targets, and the target system has been emptied of them.",
        ),
    ] = False,
    yes: Yes = False,
) -> None:
    """Confirm that the target system has loaded a dataset's exports."""
    from airflow_dtu.cli import loaded

    loaded.loaded(job, milestone, exports or [], reset=reset, yes=yes)


@app.command()
def scaffold(job: JobFile) -> None:
    """Draft the mapping workbooks and views that the job names but that do not exist yet."""
    from airflow_dtu.cli import scaffold

    scaffold.scaffold(job)


@app.command()
def promote(
    job: JobFile,
    from_: Annotated[str, typer.Argument(metavar="FROM", help="The milestone to copy.")],
    to: Annotated[str, typer.Argument(metavar="TO", help="The milestone to freeze.")],
) -> None:
    """Freeze a copy of the job, with one milestone's views, for another milestone."""
    from airflow_dtu.cli import promote

    promote.promote(job, from_, to)


@app.command()
def schema() -> None:
    """Print the JSON Schema of the job file, for editors."""
    import json

    from airflow_dtu.definition.json_schema import job_schema

    print(json.dumps(job_schema(), indent=2))


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the sample run.")] = False,
) -> None:
    """Start a local Airflow with the sample jobs, in ./.demo."""
    from airflow_dtu.cli.demo import command

    raise typer.Exit(command.demo(once=once))


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # The process is ours. Searching the modules for garbage would slow its start and end.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        if arguments and arguments[0].startswith("/"):
            from airflow_dtu.cli.old_command import translate

            arguments = translate(arguments)
        app(arguments, prog_name="dtu")
    except DtuError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, JobError) else 1)
    except OSError as error:  # such as a full disk, or a folder that cannot be written
        print(error, file=sys.stderr)
        sys.exit(1)
