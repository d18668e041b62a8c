"""A run's questions to a person, and the answers."""

from dataclasses import dataclass
from enum import StrEnum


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


UNKNOWN_OUTCOME = (
    "It is unknown whether {step} took effect: its work may have been committed without the "
    "journal. Look at the data. Skip the step if its work is there; "
    "continue, which runs it again, if not."
)
