"""Put a step's question to a person, as one of Airflow's required actions."""

import atexit
import logging
import re
import time
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import TaskAwaitingInput
from airflow.sdk.execution_time.comms import CreateHITLDetailPayload

from airflow_dtu.errors import RefusedError
from airflow_dtu.operators.task_state import clearing_mark, recall, remember
from airflow_dtu.plan.tree import Task
from airflow_dtu.run.pauses import UNKNOWN_OUTCOME, Answer, Choice, Pause, step_to_repeat_from

log = logging.getLogger(__name__)

SPARE_RETRIES = 2
"""Airflow 3.3 fails a task that resumes before the scheduler has seen its pausing process end.

So a quick answer can cost one try before the answer has reached the step, and one after.
"""
HANDOVER_SECONDS = 10
QUESTION_MARK = "[//]: # (airflow-dtu)"
"""Starts the body of our questions. Markdown shows nothing for it."""

_MEANINGS = {
    Choice.CONTINUE: "runs it",
    Choice.SKIP: "leaves it out, and goes on",
    Choice.ANYWAY: "runs it, whatever has changed",
    Choice.ABORT: "fails the run; clear this task to be asked again",
}


def ask(
    context: Context,
    pause: Pause,
    task: Task,
    milestone: str,
    link: str | None = None,
    *,
    was_answered: bool,
) -> NoReturn:
    """`link` leads to the preview. With `was_answered`, this try's answer no longer holds."""
    asking = {"text": pause.text, "mark": clearing_mark(context)}
    if recall(context, "question") == asking and not was_answered:
        # The last try lost its answer. Airflow still has it, and resumes the task at once;
        # by staying, this process lets the answer reach the journal before it can be lost again.
        atexit.register(time.sleep, HANDOVER_SECONDS)
    else:
        _show(context, pause, _body(pause, task, milestone, link))
        remember(context, "question", asking)
    log.info("%s\nAnswer under Required Action.", pause.text)
    raise TaskAwaitingInput(method_name="execute_complete")


def _show(context: Context, pause: Pause, body: str) -> None:
    """Airflow keeps a task's first question. Our plugin replaces it, which a second reply shows."""
    from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

    subject, options = pause.notice + pause.question, [choice.value for choice in pause.choices]
    request = CreateHITLDetailPayload(
        ti_id=context["ti"].id,
        options=options,
        subject=subject,
        body=body,
        params={},
        assigned_users=[],
    )
    replies: Iterator[Any] = (SUPERVISOR_COMMS.send(request) for _ in range(2))
    if not any((r.subject, r.body, r.options) == (subject, body, options) for r in replies):
        raise RefusedError(
            f"{pause.text}\nAirflow would show this task's earlier question in place of this one. "
            "Install airflow-dtu on the API server and clear the task, or trigger a new run."
        )


def _body(pause: Pause, task: Task, milestone: str, link: str | None) -> str:
    spec = task.gate_of.spec if task.gate_of else task.step.spec
    parts = [QUESTION_MARK, f"Milestone: `{milestone}`", spec.description if spec else None]
    for is_item, lines in groupby(pause.details.splitlines(), lambda line: line.startswith("- ")):
        texts = [re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", line.removeprefix("- ")) for line in lines]
        parts.append("\n".join(f"- {text}" if is_item else f"**{text}**" for text in texts))
    if link:
        parts.append(f"[See each change]({link})")
    if start := step_to_repeat_from(pause.text):
        parts.append(f"To repeat the work, clear the task `{start}` with its downstream tasks.")
    parts.append(" ".join(f"**{choice}** {_MEANINGS[choice]}." for choice in pause.choices))
    return "\n\n".join(filter(None, parts))


def take_answer(context: Context, event: Mapping[str, Any], step_id: str) -> Answer:
    user = event.get("responded_by_user") or {}
    text = (recall(context, "question") or {}).get("text", "")
    answer = Answer(Choice(event["chosen_options"][0]), user.get("name") or "Airflow", text)
    unknown = UNKNOWN_OUTCOME.format(step=step_id)
    if answer.choice == Choice.CONTINUE and text == unknown:
        # Leave to repeat a step holds for one attempt, whose outcome may be unknown in its turn.
        remember(context, "question", {"text": unknown})
    log.info("%s, answered by %s.", answer.choice, answer.by)
    return answer
