"""Which operator performs a step."""

from airflow_dtu.operators import rules, steps
from airflow_dtu.plan.build import Gate
from airflow_dtu.staging.filling import Fill
from airflow_dtu.staging.importing import Import
from airflow_dtu.staging.transaction import Transaction
from airflow_dtu.steps.base import Step

_BY_CLASS: dict[type[Step], type[steps.StepOperator]] = {
    Import: steps.ImportOperator,
    Fill: steps.FillOperator,
    Transaction: steps.TransactionOperator,
    Gate: steps.BreakpointOperator,
}
_BY_KIND: dict[str, type[steps.StepOperator]] = {
    operator.kind: operator for operator in (rules.SqlStepOperator,)
}


def operator_for(step: Step) -> type[steps.StepOperator]:
    if type(step) in _BY_CLASS or step.spec is None:
        return _BY_CLASS.get(type(step), steps.StepOperator)
    return _BY_KIND.get(step.spec.kind, steps.StepOperator)
