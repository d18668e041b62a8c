"""Value maps and constructed values are read like a source's files."""

from types import SimpleNamespace

import pytest

from airflow_dtu.definition.mappings import Supplied, ValueMap
from airflow_dtu.definition.types import TEXT
from airflow_dtu.errors import InputError
from airflow_dtu.mapping.supplied import read_supplied, read_value_map
from airflow_dtu.sources.records import Limits


def run_with(folder, text, **settings):
    (folder / "a.csv").write_text(text)
    return SimpleNamespace(
        job=SimpleNamespace(folder=folder, value_maps={"Land": ValueMap(file="a.csv", **settings)}),
        expand=str,
        environment=SimpleNamespace(open_remote=None),
        database=SimpleNamespace(values=Limits()),
    )


def test_a_value_map_may_map_the_legacy_value_null(tmp_path):
    run = run_with(tmp_path, "Legacy,Target\nNULL,<empty>\nNorway,NO\n")
    assert read_value_map(run, "Land") == {"NULL": None, "Norway": "NO"}


def test_a_value_map_gives_the_text_null_only_on_request(tmp_path):
    text = "Legacy,Target\nnone,NULL\n"
    with pytest.raises(InputError, match=r'a.csv:2: .*"none" to the text NULL.*<empty>.*null_text'):
        read_value_map(run_with(tmp_path, text), "Land")
    assert read_value_map(run_with(tmp_path, text, null_text=[]), "Land") == {"none": "NULL"}


def test_a_constructed_text_null_needs_null_text(tmp_path):
    def read(**settings):
        run, spec = run_with(tmp_path, "id,v\n1,NULL\n"), Supplied(file="a.csv", **settings)
        return [row for _, row in read_supplied(run, spec, {"id": TEXT, "v": TEXT}, "v")]

    with pytest.raises(InputError, match=r'a.csv:2: "NULL": .*`null_text`'):
        read()
    assert (read(null_text=[]), read(null_text="NULL")) == ([["1", "NULL"]], [["1", None]])


def test_a_missing_column_is_named_without_advice_that_is_for_sources(tmp_path):
    with pytest.raises(InputError, match=r'"Target" is missing.*"Traget"\? Correct the header.$'):
        read_value_map(run_with(tmp_path, "Legacy,Traget\n"), "Land")
