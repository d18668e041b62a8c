"""Put a step's question to a person, as one of Airflow's required actions."""

import atexit
import logging
import textwrap
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import TaskAwaitingInput
from airflow.sdk.execution_time.hitl import upsert_hitl_detail

from airflow_dtu.errors import RefusedError
from airflow_dtu.operators.memory import clearing_mark, recall, remember
from airflow_dtu.plan.tree import Task
from airflow_dtu.run.pauses import UNKNOWN_OUTCOME, Answer, Choice, Pause

log = logging.getLogger(__name__)

SPARE_RETRIES = 2
"""Airflow 3.3 fails a task that resumes before the scheduler has seen its pausing process end.

So a quick answer can cost one try before the answer has reached the step, and one after.
"""
HANDOVER_SECONDS = 10

_MEANINGS = {
    Choice.CONTINUE: "runs it",
    Choice.SKIP: "leaves it out, and goes on",
    Choice.ABORT: "fails the run; clear this task to be asked again",
}


def ask(context: Context, pause: Pause, task: Task, milestone: str) -> NoReturn:
    asked = recall(context, "question")
    asking = {"text": pause.question, "mark": clearing_mark(context)}
    if asked == asking:
        # The last try lost its answer. Airflow still has it, and resumes the task at once;
        # by staying, this process lets the answer reach the journal before it can be lost again.
        atexit.register(time.sleep, HANDOVER_SECONDS)
    elif asked and asked["text"] != pause.question:
        remember(context, "question", {"text": pause.question})
        raise RefusedError(
            f"{pause.question}\nClear this task to answer. Airflow will show the task's first "
            "question again, but your answer counts for this one."
        )
    else:
        options = [choice.value for choice in pause.choices]
        body = _body(pause, task, milestone)
        upsert_hitl_detail(context["ti"].id, options, subject=pause.question, body=body, params={})
        remember(context, "question", asking)
    log.info("%s Answer under Required Action.", pause.question)
    raise TaskAwaitingInput(method_name="execute_complete")


def _body(pause: Pause, task: Task, milestone: str) -> str:
    spec = task.gate_of.spec if task.gate_of else task.step.spec
    about = [f"Milestone: `{milestone}`", spec and spec.description]
    about.append(textwrap.indent(pause.details, "    "))  # as code, so that it stays text
    meanings = "\n".join(f"- **{choice}** {_MEANINGS[choice]}." for choice in pause.choices)
    return "\n\n".join(part for part in (*about, meanings) if part)


def take_answer(context: Context, event: Mapping[str, Any], step_id: str) -> Answer:
    user = event.get("responded_by_user") or {}
    answer = Answer(Choice(event["chosen_options"][0]), user.get("name") or "Airflow")
    unknown = UNKNOWN_OUTCOME.format(step=step_id)
    asked = recall(context, "question")
    if answer.choice == Choice.CONTINUE and asked and asked["text"] == unknown:
        # Leave to repeat a step holds for one attempt, whose outcome may be unknown in its turn.
        remember(context, "question", {"text": unknown})
    log.info("%s, answered by %s.", answer.choice, answer.by)
    return answer
