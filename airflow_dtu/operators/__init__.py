"""One operator for each kind of step. Each is a thin shell around the runner."""

from airflow_dtu.operators.assets import table_asset
from airflow_dtu.operators.build import BuildOperator
from airflow_dtu.operators.finalize import FinalizeOperator
from airflow_dtu.operators.rules import SqlStepOperator
from airflow_dtu.operators.steps import (
    BreakpointOperator,
    FillOperator,
    ImportOperator,
    TransactionOperator,
)

__all__ = [
    "BreakpointOperator",
    "BuildOperator",
    "FillOperator",
    "FinalizeOperator",
    "ImportOperator",
    "SqlStepOperator",
    "TransactionOperator",
    "table_asset",
]
