"""What the pages ask of a DAG run, in its conf: to preview, to apply or to undo."""

from collections.abc import Mapping
from typing import Any, Self

from airflow.sdk import Context
from pydantic import BaseModel, ConfigDict, ValidationError

from airflow_dtu.errors import JobError

ORDER = "dtu-order"
"""The key in the conf. No variable can have this name."""


class Order(BaseModel):
    """Names things in the job's journal. It holds no path and no row of the data."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    upload: int | None = None
    """Preview this stored file."""
    again: int | None = None
    """Repeat this preview, with the corrections that were made since."""
    apply: int | None = None
    undo: int | None = None
    partial: bool = False
    """Undo what can be undone, even if that is not all."""

    @classmethod
    def of(cls, conf: Mapping[str, Any] | None) -> Self:
        try:
            return cls.model_validate((conf or {}).get(ORDER, {}))
        except ValidationError:
            raise JobError(f'"{ORDER}" is for the DTU tab. Remove it from the conf.') from None

    @property
    def previews(self) -> bool:
        return bool(self.upload or self.again)


def opens_no_run(context: Context) -> bool:
    """Whether build does all of the DAG run's work: a preview or an undo."""
    order = (context["dag_run"].conf or {}).get(ORDER)
    if isinstance(order, dict) and order:
        return not order.get("apply")
    return bool(context["params"].get("preview"))
