"""A run's questions to a person, and the answers."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from airflow_dtu.journal.store import now


class Choice(StrEnum):
    CONTINUE = "Continue"
    SKIP = "Skip"
    ABORT = "Abort"


@dataclass(frozen=True)
class Answer:
    choice: Choice
    by: str


class Pause(Exception):
    """The step waits, with no transaction open. Perform it again with an answer."""

    def __init__(
        self, step_id: str, question: str, choices: tuple[Choice, ...] = (*Choice,)
    ) -> None:
        super().__init__(question)
        self.step_id = step_id
        self.question = question
        self.choices = choices
        self.details = ""


class NotYet(Exception):
    """The step's input has not arrived. Perform it again later."""

    def __init__(self, step_id: str, deadline: datetime) -> None:
        super().__init__(f"{step_id}: waiting for its file until {deadline:%Y-%m-%d %H:%M:%S} UTC.")
        self.seconds_left = (deadline - now()).total_seconds()


UNKNOWN_OUTCOME = (
    "It is unknown whether {step} took effect: its work may have been committed without the "
    "journal. Look at the data. Skip the step if its work is there; "
    "continue, which runs it again, if not."
)
