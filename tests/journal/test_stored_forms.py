"""What is stored as JSON keeps its form, whatever the classes and their fields are called."""

from decimal import Decimal

import pytest

from airflow_dtu.apply.commit_every import _Progress
from airflow_dtu.journal.history import ChangeLayout, KeyName
from airflow_dtu.journal.runs import Request
from airflow_dtu.report.locator import Locator
from airflow_dtu.report.records import Cell, Fate, Record

RELEASED = [
    (
        ChangeLayout(path=["t"], columns=["a", "b"], identity=["a"], written=["b"], label=[]),
        '{"path": ["t"], "columns": ["a", "b"], "identity": ["a"], "written": ["b"], "label": []}',
    ),
    (
        Request(
            variables={"v": Decimal("1.50")},
            only="s",
            breakpoints=["b"],
            phases=[True],
            files={"In": "f"},
            full=True,
        ),
        '{"variables": {"v": {"decimal": "1.50"}}, "only": "s", "breakpoints": ["b"], '
        '"phases": [true], "files": {"In": "f"}, "full": true}',
    ),
    (
        Locator(job="j", folder="/f", journals={"dev": "db"}),
        '{"airflow_dtu": {"job": "j", "folder": "/f", "file": null, "journals": {"dev": "db"}}}',
    ),
]
TODAY = [
    (
        ChangeLayout(["t"], [], [], [], [], {"b": KeyName(["p"], "id", {"c": None}, ("l", 1))}),
        '{"path": ["t"], "columns": [], "identity": [], "written": [], "label": [], "keys": '
        '{"b": {"path": ["p"], "id": "id", "parts": {"c": null}, "language": ["l", 1], '
        '"within": {}}}, "stamps": [], "may_vary": [], "copied": [], '
        '"generated": [], "marks_absent": false}',
    ),
    (
        Request(whole=True, corrections=[1], preview=-2, by="u"),
        '{"variables": {}, "only": null, "breakpoints": [], "phases": null, "files": {}, '
        '"full": false, "whole": true, "corrections": [1], "preview": -2, '
        '"stops_before": null, "by": "u"}',
    ),
    (
        Record(Fate.NEW, "t", {"k": "1"}, 2, [Cell("a", None, "b")], ["r"], ["v"], [], [], "k 1"),
        '{"fate": "new", "table": "t", "label": {"k": "1"}, "row": 2, "cells": '
        '[["a", null, "b", false, null]], "reasons": ["r"], "varying": ["v"], "may_vary": [], '
        '"of_triggers": [], "name": "k 1"}',
    ),
    (
        _Progress(
            done=["a"],
            rows=1,
            batches=2,
            last=3,
            inserted=4,
            written=5,
            unchanged=6,
            superseded=7,
            kept=8,
        ),
        '{"done": ["a"], "rows": 1, "batches": 2, "last": 3, "inserted": 4, "written": 5, '
        '"unchanged": 6, "superseded": 7, "kept": 8}',
    ),
]


@pytest.mark.parametrize(("value", "text"), RELEASED, ids=lambda each: type(each).__name__)
def test_released_form_is_read(value, text):
    assert value.from_json(text) == value


@pytest.mark.parametrize(("value", "text"), TODAY, ids=lambda each: type(each).__name__)
def test_stored_form_is_written_and_read(value, text):
    assert (value.to_json(), value.from_json(text).to_json()) == (text, text)
