"""Judge T-SQL without a server: Microsoft's parser under Mono, and what that parser lets pass."""

import base64
import fcntl
import shutil
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from itertools import pairwise
from pathlib import Path

from airflow_dtu.database.sql import lexer

LIBRARY = "Microsoft.SqlServer.TransactSql.ScriptDom.dll"
FOLDER = Path(sys.prefix) / "scriptdom"
FACADE = Path("/usr/lib/mono/4.5/Facades/netstandard.dll")

# The parser takes any name for a function. These may stand before a parenthesis in 2016.
FUNCTIONS = """
    DATEADD LTRIM RIGHT SQL_VARIANT_PROPERTY
    FLOOR INTERSECT LOG10 OBJECT_NAME OBJECT_SCHEMA_NAME SERVERPROPERTY TRY_CONVERT USER_NAME EXEC
    CHECKSUM DB_ID DENSE_RANK DISTINCT HAS_PERMS_BY_NAME RANK SET
    CHARINDEX QUOTENAME REPLACE ABS APPLOCK_MODE APPLOCK_TEST CAST COALESCE CONVERT COUNT
    DATALENGTH DB_NAME FIRST_VALUE HASHBYTES IDENTITY LEAD LEFT LEN LOWER MAX MIN NCHAR NTILE
    NULLIF OBJECT_ID ROUND ROW_NUMBER RTRIM SCHEMA_NAME SUBSTRING SUM TRY_CAST UPPER BINARY CHAR
    DATETIME2 DATETIMEOFFSET DECIMAL NVARCHAR TIME VARBINARY VARCHAR AND AS BY CASE CHECK ELSE
    EXCEPT EXISTS FROM IN JOIN KEY NOT ON OR OUTPUT OVER SELECT THEN TOP UNION UNIQUE USING
    VALUES WHEN WHERE WITH ALL LIKE
    CHANGETABLE CHANGE_TRACKING_CURRENT_VERSION CHANGE_TRACKING_MIN_VALID_VERSION
"""
MOST_VALUES_ROWS = 1000
LONGEST_NAME = 128


def is_available():
    return bool(shutil.which("mono") and shutil.which("mcs") and FACADE.exists())


def _install():
    """The parser comes with Microsoft's mssql-cli, whose wheel holds it for every platform."""
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / "lock").open("w") as lock, tempfile.TemporaryDirectory() as download:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / LIBRARY).exists():
            options = ["--no-deps", "--only-binary=:all:", "--platform=manylinux1_x86_64"]
            fetch = ["pip", "download", "--quiet", *options, "-d", download, "mssql-cli==1.0.0"]
            subprocess.run([sys.executable, "-m", *fetch], check=True)
            with zipfile.ZipFile(next(Path(download).iterdir())) as wheel:
                (FOLDER / LIBRARY).write_bytes(
                    wheel.read(f"mssqlcli/mssqltoolsservice/bin/{LIBRARY}")
                )
        source, program = Path(__file__).with_name("ParseTsql.cs"), FOLDER / "ParseTsql.exe"
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            references = [f"-r:{FOLDER / LIBRARY}", f"-r:{FACADE}"]
            subprocess.run(["mcs", *references, f"-out:{program}", source], check=True)
    return program


@cache
def _parser():
    return subprocess.Popen(["mono", _install()], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _unparsed_faults(sql):
    code = [token for token in lexer.tokens(sql, "mssql") if token.is_code]
    for place, (token, following) in enumerate(pairwise(code)):
        names_table = place and code[place - 1].keyword in (
            "INTO",
            "TABLE",
            "ON",
            "VIEW",
            "REFERENCES",
        )
        is_name = token.kind == "word" and not token.text.isdigit()
        is_call = is_name and following.text == "(" and not names_table
        if is_call and token.keyword not in FUNCTIONS.split():
            yield f"SQL Server has no function {token.text}."
        if following.keyword in ("TRUE", "FALSE"):
            yield "SQL Server has no boolean literals."
        if (
            token.keyword == "BY"
            and code[place - 1].keyword == "GROUP"
            and following.text.isdigit()
        ):
            yield "SQL Server does not group by position."
        if token.kind == "quoted" and len(lexer.unquote(token)) > LONGEST_NAME:
            yield "a name is too long."
    rows = [t for depth, t in lexer.with_depth(code) if not depth and t.text == "("]
    if any(token.keyword == "VALUES" for token in code) and len(rows) - 1 > MOST_VALUES_ROWS:
        yield "VALUES has too many rows."


@cache
def faults(sql):
    parser = _parser()
    parser.stdin.write(base64.b64encode(sql.encode()) + b"\n")
    parser.stdin.flush()
    answer = parser.stdout.readline().decode()
    assert answer, "the parser has stopped"
    return " ".join([answer.strip(), *_unparsed_faults(sql)]).strip()
