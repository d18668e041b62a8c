"""`queue_in`, against a real RabbitMQ."""

import json
import random
import uuid
from itertools import count

import openpyxl
import pytest

from tests.support.killing import is_killed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("broker")]

JOB = """
job: test
datasources: {{db: "{database}", bus: "{broker}"}}
keep_runs: 1
sources:
  Events:
    datasource: bus
    queue_in: {queue}
    fields: {{op: text, seq: integer, code: text, pay: "decimal(9,3)"}}
staging:
  Person:
    table: person
    key: code
    from: Events
    operation: {{from: op, sequence: seq}}
    fields: {{pay: pay}}
"""


def message(op, seq, code, **more):
    return json.dumps({"op": op, "seq": seq, "code": code, **more}, indent=1)


class Events:
    def __init__(self, project, broker):
        self.project, self.broker, self.queue = project, broker, uuid.uuid4().hex
        project.database.execute(
            "CREATE TABLE person (code VARCHAR(9) PRIMARY KEY, pay DECIMAL(9,3))"
        )
        own = {"database": project.database.target, "broker": broker.url, "queue": self.queue}
        project.write("job.yaml", JOB.format(**own))
        self.send()

    def send(self, *bodies):
        self.broker.send(self.queue, bodies)

    @property
    def waiting(self):
        return self.broker.count(self.queue)

    @property
    def stored(self):
        return dict(self.project.database.rows("SELECT code, pay FROM person"))


@pytest.fixture
def events(project, broker):
    return Events(project, broker)


def test_messages_leave_the_queue_only_once_they_are_committed(events, project):
    assert project.run().outcome == "clean"
    events.send(message("I", 1, "a", pay=1), message("I", 2, "b", pay=2), message("D", 3, "b"))
    assert project.dtu("check").status == project.dtu("preview").status == 0
    assert project.run("--break-at", "transaction_all").outcome == "paused"
    events.send(message("I", 4, "c", pay=3))
    assert (events.waiting, events.stored) == (4, {})
    assert project.resume().outcome == "clean"
    assert (events.waiting, events.stored) == (1, {"a": 1})


@pytest.mark.only_on("sqlite")
def test_bad_message_is_a_reject_that_outlasts_later_runs_and_can_be_corrected(events, project):
    bad = [
        b"\xff",
        "{",
        "",
        "[" * 10**5,
        "[1]",
        message("I", 1, "x"),
        message("I", 1, "y", pay="1,234"),
    ]
    events.send(*bad, message("I", 1, "z", pay="x" * 2**20), '{"pay":' * 600 + "1" + "}" * 600)
    result = project.run()
    assert (result.outcome, len(result.rejects), events.waiting) == ("rejects", 9, 0)
    for seq in (1, 2):
        events.send(message("I", seq, "a", pay=seq))
        assert project.run().outcome == project.run().outcome == "clean"
    path = project.folder / "rejects.xlsx"
    assert project.dtu("report", "--run", "1", "--rejects", path).status == 0
    book = openpyxl.load_workbook(path)
    book["Events"]["E7"], book["Events"]["E8"] = 5, 1234
    book.save(path)
    project.run("--file", f"Events={path}")
    assert events.stored == {"a": 2, "x": 5, "y": 1234}


@pytest.mark.only_on("sqlite")
def test_reject_is_kept_if_a_step_fails_after_its_message_is_committed(events, project):
    project.edit("keep_runs: 1", "keep_runs: 1\nsteps: [apply: Person, sql: DELETE FROM nowhere]")
    events.send("{")
    assert [project.run().outcome for _ in range(3)] == ["failed"] * 3
    assert (events.waiting, len(project.dtu("report", "--run", "1", "--json").rejects)) == (0, 1)


@pytest.mark.only_on("sqlite")
def test_currencies_and_unclear_numbers_do_not_block_the_queue(events, project):
    events.send(
        *(message("I", 1, f"k{n}", pay=p) for n, p in enumerate(["$1", "€2", "1,5", "1.5"]))
    )
    assert (len(project.run().rejects), events.waiting, list(events.stored)) == (3, 0, ["k3"])


@pytest.mark.only_on("sqlite")
def test_check_names_a_queue_that_is_not_there(events, project):
    project.edit(events.queue, "nowhere")
    assert "no queue 'nowhere'" in project.dtu("check").text


@pytest.mark.thorough_if("postgresql")
@pytest.mark.parametrize("after", [False, True])
def test_shuffled_and_repeated_messages_survive_a_kill_at_each_commit(events, project, after):
    chance, expected, numbers, late = random.Random(after), {}, count(1), []
    for commit in count(1):
        bodies = []
        for _ in range(8):
            code, pay = chance.choice("abcdef"), chance.randrange(99)
            is_delete = chance.random() < 0.3
            expected[code] = None if is_delete else pay
            bodies.append(message("D" if is_delete else "U", next(numbers), code, pay=pay))
        chance.shuffle(bodies)
        events.send(*bodies[2:], *late, bodies[-1])
        late = bodies[:2]
        was_killed = is_killed(["run", project.path], commit=commit, after=after)
        assert events.waiting or not was_killed or commit > 8
        if not was_killed:
            break
    events.send(*late)
    assert (project.run().outcome, events.waiting) == ("clean", 0)
    assert events.stored == {code: pay for code, pay in expected.items() if pay is not None}
