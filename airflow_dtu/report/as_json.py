"""The report for programs."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import TextIO

from airflow_dtu.report.reading import Problem, RunReport


def write_json(report: RunReport, problems: Iterable[Problem], output: TextIO) -> None:
    """Every problem is written, one at a time: there may be millions."""
    document = asdict(report)
    for summary in ("problem_count", "first_problems", "reasons", "is_job_at_fault"):
        del document[summary]
    output.write(json.dumps(document, default=str).removesuffix("}") + ', "problems": [')
    for place, problem in enumerate(problems):
        output.write(("," if place else "") + "\n" + json.dumps(problem.__dict__))
    output.write("]}\n")
