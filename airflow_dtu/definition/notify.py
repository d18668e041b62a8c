"""Who is told by mail how a run has ended."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from airflow_dtu.definition.model import Model, Text, as_list

Occasion = Literal["success", "rejects", "failure"]


def _address(text: str) -> str:
    if not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII):
        raise ValueError(f"{text!r} is not one mail address such as hr@example.com.")
    return text


Address = Annotated[Text, AfterValidator(_address)]


class Notify(Model):
    shorthand = "to"

    to: Annotated[
        list[Address],
        BeforeValidator(as_list, json_schema_input_type=list[str] | str),
        Field(min_length=1),
    ]
    """One address or a list."""
    when: Annotated[
        list[Occasion], BeforeValidator(as_list, json_schema_input_type=list[Occasion] | Occasion)
    ] = Field(default=["rejects", "failure"])
    """Any of success (the run is green), rejects (it has some) and failure (it is red)."""
    connection: Text = "smtp_default"
    """The id of Airflow's SMTP connection."""
    from_: Address | None = Field(default=None, alias="from")
    """The sender. By default the connection's."""
