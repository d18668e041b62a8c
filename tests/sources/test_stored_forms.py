"""Journals and rejects workbooks hold these texts, so no rename in the code may change them."""

from pathlib import Path

import pytest

from airflow_dtu.definition.source import Source
from airflow_dtu.sources.corrections import DetectedFormat
from airflow_dtu.sources.files import find_files
from tests.sources.loading import reader_of


@pytest.mark.parametrize(
    ("detected", "text"),
    [
        (DetectedFormat(), '{"fields": [], "entry": null, "signs": {}, "native": {}}'),
        (
            DetectedFormat(["Lön", "Day"], 1, {"Day": "month"}, {"Lön": ","}, []),
            '{"fields": ["Lön", "Day"], "entry": 1, "signs": {"Day": "month"}, '
            '"native": {"Lön": ","}, "lacked": []}',
        ),
    ],
)
def test_a_detected_format_keeps_its_json(detected, text):
    assert detected.to_json() == text
    assert DetectedFormat.from_json(text) == detected


def test_row_hashes_include_the_format_as_this_text(tmp_path):
    (tmp_path / "a.csv").write_text("a;b;c\n1,5;31.01.2020;2020/01/31\n")
    fields = {
        "a": {"type": "float", "thousands": "'"},
        "b": "date",
        "c": {"type": "date", "date_format": "YYYY/MM/DD"},
    }
    source = Source.model_validate({"file": "a.csv", "fields": fields, "century_from": 1950})
    with reader_of(source) as reader:
        list(reader.read_file(*find_files(source, tmp_path, str, Path), holds_back=True))
        [batch] = reader.held()
    assert batch.fingerprint == (
        r'{"date_format":null,"decimal":null,"thousands":null,"encoding":"utf-8","delimiter":null,'
        r'"quote":"\"","escape":null,"header":true,"sheet":null,"range":null,"null_text":null,'
        '"trim":true,"true_text":[],"false_text":[],"century_from":1950}'
        "Style(number=NumberStyle(decimal=',', thousands=\"'\"), "
        "date=DateStyle(format=None, order=None, century_from=1950))"
        "Style(number=NumberStyle(decimal=None, thousands=None), "
        "date=DateStyle(format=None, order='day', century_from=1950))"
        "Style(number=NumberStyle(decimal=None, thousands=None), "
        "date=DateStyle(format='YYYY/MM/DD', order=None, century_from=1950))"
    )
