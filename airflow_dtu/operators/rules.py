"""The operators of a rule list. Each serves as a step of a job, or alone in any DAG."""

from collections.abc import Mapping
from typing import Any

from airflow_dtu.operators.alone import RuleOperator

Sql = str | Mapping[str, str]


class SqlStepOperator(RuleOperator):
    """Runs one or more statements, in one transaction."""

    kind = "sql"

    def __init__(self, *, sql: Sql | None = None, audit: str | None = None, **kwargs: Any) -> None:
        super().__init__(settings={"sql": sql, "audit": audit}, **kwargs)
