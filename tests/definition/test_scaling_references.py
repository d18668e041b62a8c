"""Settings that cannot give the result of a plain run are mistakes in the job file."""

import pytest

pytestmark = pytest.mark.only_on("sqlite")

WATERMARK = "changes: {watermark: age}"
FILE, QUERY = "file: in.csv", "query: SELECT * FROM person"


@pytest.mark.parametrize(
    ("origin", "source", "staging", "message"),
    [
        (FILE, "changes: all", "", "'hash'"),
        (FILE, "changes: {}", "", "write `changes: hash`, `changes: log` or"),
        (FILE, WATERMARK, "", "a watermark goes with `query`"),
        (QUERY, "changes: {watermark: aeg}", "", 'no field "aeg". Did you mean "age"?'),
        (QUERY, WATERMARK, "absent: {set: {active: 0}}", "`absent` must see every row"),
        (QUERY, WATERMARK, "duplicates: merge", "`duplicates: merge` must see every row"),
        (QUERY, f"{WATERMARK}\n    unique: name", "", "`unique` must see every row"),
        (FILE, "changes: hash", "handler: {procedure: p}", "a handler must see every row"),
        (
            FILE,
            "changes: hash\n    partitions: file",
            "",
            "`changes` needs all the rows in one task",
        ),
        ("fill: SELECT 1", "changes: hash", "", "`changes` goes with `file`, `query` or `python`"),
        (QUERY, "partitions: file", "", "partitions by file go with `file`"),
        (FILE, "partitions: hash", "", "partitions by hash need `count`"),
        (FILE, "partitions: {by: round_robin, count: 2, key: age}", "", "take no `key`"),
        (FILE, "partitions: {by: range, key: age, bounds: [10, 9]}", "", "ascending order"),
        (FILE, "partitions: {by: range, key: age, bounds: [x]}", "", "a bound does not suit age"),
        (QUERY, "partitions: {by: query, queries: [SELECT 1]}", "", "in place of `query`"),
        (QUERY, "partitions: {by: round_robin, count: 2}", "", "needs an ORDER BY"),
        (FILE, "batch_size: 0", "", "batch_size"),
    ],
)
def test_refused_with_its_place(people, origin, source, staging, message):
    people.job(source, staging, origin=origin)
    people.write("a,Ann")
    result = people.project.dtu("run")
    assert (result.status, people.names) == (2, {})
    assert message in result.text
    assert "job.yaml:" in result.text


def test_stamp_on_every_row_is_refused_with_hash(people):
    people.job("changes: hash")
    people.project.edit("value: 1", 'value: "{{RunID}}"')
    assert "Give it `write: on_change`" in people.project.dtu("check").text


def test_two_tables_that_write_one_column_are_refused_unless_their_scopes_differ(people):
    people.job("changes: hash", "scope: active = 1")
    other = "Other: {table: Person, key: code, from: People, fields: {Name: name}}"
    people.project.edit("staging:", f"staging:\n  {other}")
    assert "writes person.name too" in people.project.dtu("plan").text
    people.project.edit("table: Person,", "table: Person, scope: active = 0,")
    assert people.project.dtu("plan").status == 0
