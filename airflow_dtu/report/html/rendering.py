"""Fill the page's templates. Its style and script are inside it, and no others are allowed."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import jinja2
from markupsafe import Markup

from airflow_dtu.errors import counted
from airflow_dtu.journal.stored_files import LARGEST_UPLOAD, without_upload_ids


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _allowed(name: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()}'"


def content_policy() -> str:
    return (
        f"default-src 'none'; style-src {_allowed('page.css')}; script-src {_allowed('page.js')}; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'"
    )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "file_name": lambda path: PurePosixPath(path).name,
        "without_ids": without_upload_ids,
        "moment": lambda when: f"{when:%Y-%m-%d %H:%M} UTC" if when else "",
    }
    environment.globals |= {
        "style": Markup(_asset("page.css")),
        "script": Markup(_asset("page.js")),
        "policy": content_policy(),
        "largest_upload": LARGEST_UPLOAD,
    }
    return environment


def render(template: str, **content: Any) -> str:
    return _templates().get_template(template).render(content)
