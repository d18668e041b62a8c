"""Undoes a run as the work of a DAG run, after the approval that its milestone needs."""

import io
from contextlib import suppress

from airflow.sdk import Context

from airflow_dtu.errors import DtuError, RefusedError, StepError
from airflow_dtu.journal.stored_files import FileKind, StoredFiles
from airflow_dtu.operators.base import ENVIRONMENT, DtuOperator
from airflow_dtu.operators.hitl import ask
from airflow_dtu.operators.orders import Order
from airflow_dtu.operators.task_state import recall, remember
from airflow_dtu.plan.tree import BUILD
from airflow_dtu.run.past_runs import context_of, find_run
from airflow_dtu.run.pauses import Answer, Choice, Pause
from airflow_dtu.run.runner import Runner
from airflow_dtu.steps.context import StepContext
from airflow_dtu.undo.undo import Undo


class UndoError(RefusedError):
    """An undo has been refused. Only its heading is free of the rows' keys and values."""

    heading = "The undo was refused. The log of build says why."


def undo(
    operator: DtuOperator, context: Context, runner: Runner, order: Order, answer: Answer | None
) -> None:
    job, milestone = operator.plan.job, runner.settings.milestone
    run = find_run(job, milestone, ENVIRONMENT, order.undo)
    if run.Undone and recall(context, "undoing"):  # a retry after the commit
        return
    with context_of(job, milestone, ENVIRONMENT, run) as ctx:
        with ctx.database.transaction(writes=False):
            lines = [f"- {line}" for line in Undo(ctx).scope(partial=order.partial).lines()]
        by = context["dag_run"].triggering_user_name or "Airflow"
        if runner.settings.approval:
            question = f"Milestone {milestone} needs approval to undo run {run.RunID}."
            pause = Pause(BUILD, question, (Choice.CONTINUE, Choice.ABORT), "\n".join(lines))
            if answer and answer.choice == Choice.ABORT:
                raise StepError(f"aborted by {answer.by}. Nothing is undone.")
            if not (answer and pause.is_answered_by(answer)):
                assert operator.planned
                ask(context, pause, operator.planned, milestone, was_answered=answer is not None)
            by += f", approved by {answer.by}"

        def perform() -> None:
            with ctx.database.transaction():
                Undo(ctx).perform(by, partial=order.partial)

        remember(context, "undoing", True)
        try:
            runner.retrying(perform)
        except (RefusedError, StepError) as error:
            _keep_refusal(ctx, str(error), context["run_id"])
            raise UndoError(str(error)) from None
    operator.log.info("Run %s is undone:\n%s", run.RunID, "\n".join(lines))


def _keep_refusal(ctx: StepContext, text: str, dag_run: str) -> None:
    """For the DAG run's tab. It goes with the run, and `dtu forget` reaches it."""
    about = {"Milestone": ctx.settings.milestone, "RunID": ctx.run_id, "Name": dag_run}
    with suppress(DtuError), ctx.database.transaction():
        StoredFiles(ctx.journal, ctx.job.job).add(
            FileKind.REFUSAL, io.BytesIO(text.encode()), None, **about
        )
