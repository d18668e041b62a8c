"""The tables of ETWeb's organisation data, and the handlers that write them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from airflow_dtu.definition.model import Model, Text, Value
from airflow_dtu.definition.steps import StepSpec
from airflow_dtu.errors import nearest

TABLES = {
    "tEmployee": ("PID",),
    "tPosition": ("PosID",),
    "tSlot": ("SlotID", "PID", "PosID", "IsPrimaryEmp", "IsPrimaryPos"),
    "tWorkHistory": ("PID", "PosID", "EndDate"),
    "tPosRelation": ("PosID", "ParentPosID", "PosHierID"),
    "tSlotPosRelation": ("SlotID", "ParentSlotID", "PosHierID"),
    "tUnit": ("UnitID", "UnitTypeID", "ParentUnitID"),
    "tUnitText": ("UnitID", "SysLID", "Name"),
    "tPosUnitTypeSlot": ("PosID", "UnitTypeID", "UnitID"),
    "txPosUnit": ("PosID", "UnitID"),
}

WITHOUT_TRIGGERS = [
    name for name in TABLES if name not in ("tEmployee", "tPosition", "tWorkHistory")
]
"""The tables whose triggers the built-in handlers switch off while they write."""

BuiltIn = Literal["slots", "position_relations", "slot_relations", "units"]

HANDLED = {
    "slots": ("tSlot", ("PID", "PosID")),
    "position_relations": ("tPosRelation", ("PosID", "PosHierID")),
    "slot_relations": ("tSlotPosRelation", ("SlotID", "PosHierID")),
    "units": ("tPosUnitTypeSlot", ("PosID",)),
}
"""Each built-in handler's table, and the key that its staging table must have."""

PLACEHOLDER_ID = -1
"""The employee "Vacant", the position "Unassigned", and the slot that pairs them."""


def _known_names(names: dict[str, str]) -> dict[str, str]:
    known = [
        *TABLES,
        *(f"{table}.{column}" for table, columns in TABLES.items() for column in columns),
    ]
    for name in names:
        if name not in known:
            raise ValueError(f'unknown table or column "{name}".{nearest(name, known)}')
    return names


Renames = Annotated[dict[str, Text], AfterValidator(_known_names)]


def column_name(renames: dict[str, Any], table: str, column: str) -> str:
    return str(renames.get(f"{table}.{column}", column))


class ProcedureHandler(Model):
    procedure: Text
    """The site's own procedure. It reads the staging table, in which the lookups are resolved."""
    parameters: dict[str, Value | None] = Field(default_factory=dict)
    """Its parameters by name."""
    on_partial: Literal["run"] | None = None
    """Says that the procedure is safe in a run that is given files."""


class RebuildSpec(StepSpec):
    kind = "rebuild_hierarchy"

    rebuild_hierarchy: Literal["imported", "all"]
    """Whose slot relations are forced to follow the position relations."""
