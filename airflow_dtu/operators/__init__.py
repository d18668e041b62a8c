"""One operator for each kind of step. Each is a thin shell around the runner."""

from airflow_dtu.operators.assets import table_asset
from airflow_dtu.operators.build import BuildOperator
from airflow_dtu.operators.finalize import FinalizeOperator
from airflow_dtu.operators.partitions import SplitOperator
from airflow_dtu.operators.rules import (
    CrossServerRuleOperator,
    DeleteRuleOperator,
    InsertRuleOperator,
    RefreshSnapshotOperator,
    SqlStepOperator,
    StoredProcedureOperator,
    TruncateOperator,
    UpdateRuleOperator,
)
from airflow_dtu.operators.steps import (
    BreakpointOperator,
    FillOperator,
    ImportOperator,
    TransactionOperator,
)

__all__ = [
    "BreakpointOperator",
    "BuildOperator",
    "CrossServerRuleOperator",
    "DeleteRuleOperator",
    "FillOperator",
    "FinalizeOperator",
    "ImportOperator",
    "InsertRuleOperator",
    "RefreshSnapshotOperator",
    "SplitOperator",
    "SqlStepOperator",
    "StoredProcedureOperator",
    "TransactionOperator",
    "TruncateOperator",
    "UpdateRuleOperator",
    "table_asset",
]
