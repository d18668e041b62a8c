"""`operation`: files whose rows say insert, update or delete."""

import random

import pytest

SCHEMA = """
CREATE TABLE contact (
    id GENERATED, code VARCHAR(5) NOT NULL UNIQUE, mail VARCHAR(9), age INTEGER, own VARCHAR(9),
    CONSTRAINT grown CHECK (age >= 0));
CREATE TABLE phone (
    id GENERATED, contact_id INTEGER NOT NULL REFERENCES contact (id), kind VARCHAR(5) NOT NULL);
INSERT INTO contact (code, mail, age, own) VALUES ('a', 'a@x', 1, 'A'), ('b', 'b@x', 2, 'B')
"""
JOB = """
    rejects: {{accept: 100%, stop: 100%}}
    sources:
      In:
        file: in.csv
        fields: {{op: text, code: text, mail: {mail}, age: integer, seq: integer}}
    staging:
      Contact:
        table: contact
        key: code
        from: In
        operation: {operation}
        fields: {{mail: mail, age: age}}
        {more}
"""
A, B = ("a", "a@x", 1, "A"), ("b", "b@x", 2, "B")
RENAMING = "{from: op, before: B}"
IN_SEQUENCE = "{from: op, sequence: seq}"


class Contacts:
    def __init__(self, project):
        self.project, self.database = project, project.database
        self.database.execute(SCHEMA)
        self.job()

    def job(self, operation="op", more="", mail="text"):
        self.project.job(JOB.format(operation=operation, more=more, mail=mail))

    def write(self, *lines):
        padded = (line + "," * (4 - line.count(",")) for line in lines)
        self.project.write("in.csv", "\n".join(["op,code,mail,age,seq", *padded]))

    def load(self, *lines):
        self.write(*lines)
        result = self.project.run()
        counts = result.counts("Contact")
        assert 2 * counts.get("read", 0) == sum(counts.values()) - counts.get("kept", 0), counts
        return result

    @property
    def rows(self):
        return self.database.rows("SELECT code, mail, age, own FROM contact ORDER BY code")

    def add_phone(self, code):
        found = f"SELECT id, 'home' FROM contact WHERE code = '{code}'"
        self.database.execute(f"INSERT INTO phone (contact_id, kind) {found}")


@pytest.fixture
def contacts(project):
    return Contacts(project)


def with_phones(contacts, key):
    contacts.job(RENAMING)
    source = "  Phones: {file: phones.csv, fields: {op: , code: , kind: }}"
    fields = f"operation: {RENAMING}, fields: {{contact_id: {{lookup: Contact, from: code}}}}"
    staging = f"  Phone: {{table: phone, key: [{key}], from: Phones, {fields}}}"
    contacts.project.edit("staging:\n", f"{source}\nstaging:\n{staging}\n")


def reasons(result):
    return {line: message for line, _, _, message in result.rejects}


def test_rows_of_a_key_give_the_result_of_applying_them_in_order(contacts):
    result = contacts.load(
        *("I,c,c@x,3", "u,c,c@y,4", "U,a,a@y,1", "Delete,a", "I,d,d@x,5", "D,d", "D,z", "I,b,b@x,2")
    )
    assert contacts.rows == [B, ("c", "c@y", 4, None)]
    assert result.counts("Contact") == (
        {"read": 8, "inserted": 1, "deleted": 1, "unchanged": 3, "superseded": 3}
    )
    assert result.outcome == "clean"
    assert contacts.project.dtu("undo", "--yes").status == 0
    assert contacts.rows == [A, B]


def test_empty_feed_is_green(contacts):
    assert contacts.load().outcome == "clean"
    assert contacts.rows == [A, B]


@pytest.mark.parametrize("last", ["X,a,a@z,1", ",a,a@z,1", "U,a,a@z,old", "U,a,far too long,1"])
@pytest.mark.parametrize("first", ["U,a,a@y,7", "D,a"])
@pytest.mark.thorough_if("postgresql-(D|U,a,a@y,7-[X,])")
def test_rejected_last_row_keeps_all_of_its_key_out(contacts, first, last):
    result = contacts.load(first, last, "D,b")
    assert contacts.rows == [A]
    assert reasons(result)[2] == "goes together with a rejected row of its key: see line 3"


def test_rejected_earlier_row_keeps_no_other_out(contacts):
    result = contacts.load("X,a,a@y,5", "U,a,a@z,6")
    assert reasons(result) == {2: "is none of the actions I, INSERT, U, UPDATE, D, DELETE"}
    assert contacts.rows[0] == ("a", "a@z", 6, "A")


def test_listed_word_wins_over_a_default_and_may_be_empty(contacts):
    contacts.job('{from: op, delete: [I, 1], update: [""]}')
    assert list(reasons(contacts.load("I,a", ",b,b@y,2", "D,b,,", "1,z", ",b,b@z,2"))) == [4]
    assert contacts.rows == [("b", "b@z", 2, "B")]


def test_delete_needs_only_its_key(contacts):
    contacts.job(mail="{required: true}", more="where: age < 5 AND mail <> 'x'")
    contacts.database.execute("INSERT INTO contact (code) VALUES ('c')")
    result = contacts.load("D,a", "D,b,far too long,none", "D,c,,9")
    assert result.counts("Contact") == {"read": 3, "deleted": 2, "left_out": 1}
    assert [row[0] for row in contacts.rows] == ["c"]


@pytest.mark.parametrize("more", ["", "null_overwrite: false"])
def test_key_that_is_deleted_and_inserted_keeps_its_row_but_no_mapped_value(contacts, more):
    contacts.job(more=more)
    contacts.load("U,a,a@y,5", "D,a", "I,a,,7")
    assert contacts.rows == [("a", None, 7, "A"), B]


def test_partial_updates_add_up(contacts):
    contacts.job(more="null_overwrite: false")
    contacts.load("U,a,a@y", "U,a,,7")
    assert contacts.rows[0] == ("a", "a@y", 7, "A")


def test_unique_value_of_a_deleted_row_is_free(contacts):
    contacts.database.execute("CREATE UNIQUE INDEX one_mail ON contact (mail)")
    assert contacts.load("D,a", "I,c,a@x,1").outcome == "clean"
    assert contacts.rows == [B, ("c", "a@x", 1, None)]


def test_delete_of_a_row_that_is_referred_to_is_rejected(contacts):
    contacts.add_phone("a")
    result = contacts.load("U,a,a@y,1", "D,a", "D,b")
    assert reasons(result)[3] == "cannot be deleted: phone.contact_id refers to it"
    assert result.counts("Contact") == {"read": 3, "deleted": 1, "rejected": 2}
    assert contacts.rows == [A]


@pytest.mark.parametrize("parent", ["b", "c"])
def test_children_go_first_and_are_found_by_either_key_of_their_parent(contacts, project, parent):
    contacts.add_phone("a")
    contacts.add_phone("b")
    project.write("phones.csv", f"op,code,kind\nD,a,home\nD,{parent},home\n")
    with_phones(contacts, "contact_id, kind")
    result = contacts.load("D,a", "B,b", "U,c,b@x,2")
    assert (result.outcome, result.counts("Phone")["deleted"]) == ("clean", 2)
    assert contacts.rows == [("c", "b@x", 2, "B")]


def test_child_that_gets_a_new_key_with_its_parent_is_unchanged(contacts, project):
    contacts.add_phone("a")
    project.write("phones.csv", "op,code,kind\nB,a,home\nU,c,home\n")
    with_phones(contacts, "contact_id, kind")
    counts = contacts.load("B,a", "U,c,a@x,1").counts("Phone")
    assert counts == {"read": 2, "unchanged": 1, "superseded": 1}


def test_row_is_merged_into_another_that_then_takes_its_key(contacts, project):
    contacts.add_phone("b")
    project.write("phones.csv", "op,code,kind\nU,b,home\n")
    with_phones(contacts, "kind")
    assert contacts.load("D,b", "B,a", "U,b,a@x,1").outcome == "clean"
    owners = "SELECT own FROM phone JOIN contact c ON c.id = contact_id"
    assert (contacts.rows, contacts.database.column(owners)) == ([("b", *A[1:])], ["A"])
    assert project.dtu("undo", "--yes").status == 0
    assert (contacts.rows, contacts.database.column(owners)) == ([A, B], ["B"])


@pytest.mark.parametrize(("limit", "outcome"), [(1, "failed"), ("99%", "failed"), (2, "clean")])
def test_limit_on_deletes(contacts, limit, outcome):
    contacts.job(f"{{from: op, limit: {limit}}}")
    contacts.write("D,a", "D,b", "D,z")
    assert contacts.project.run().outcome == outcome
    assert contacts.rows == ([] if outcome == "clean" else [A, B])


def test_rows_swap_their_keys_by_way_of_a_third(contacts):
    contacts.job(RENAMING)
    result = contacts.load("B,a", "U,t,a@x,1", "B,b", "U,a,b@x,2", "B,t", "U,b,a@x,1")
    assert contacts.rows == [("a", *B[1:]), ("b", *A[1:])]
    assert result.counts("Contact") == {"read": 6, "updated": 2, "superseded": 4}
    assert contacts.project.dtu("undo", "--yes").status == 0
    assert contacts.rows == [A, B]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["B,a", "U,b,a@x,1"], "cannot become the key of a row, as another row has it"),
        (
            ["I,c,c@x,3", "B,a", "U,c,a@x,1"],
            "cannot become the key of a row, as another row has it",
        ),
        (["B,a", "D,c"], "shows a row before its update, but the next row is no update"),
        (["B,a", "U,c,a@x,old", "U,c,a@x,1"], "not a number"),
        (["B,a", "U,c,a@x,1", "I,a,far too long,5"], "is longer than"),
        (["B,a", "U,c,a@x,-1", "I,a,new,5"], "check constraint"),
    ],
)
def test_rows_that_hand_a_key_on_load_together_or_not_at_all(contacts, lines, reason):
    contacts.job(RENAMING)
    result = contacts.load(*lines, "D,z")
    assert any(reason in each for each in reasons(result).values()), reasons(result)
    assert contacts.rows == [A, B]


def test_change_that_comes_twice_or_late_has_no_effect(contacts):
    contacts.job(IN_SEQUENCE)
    contacts.load("U,a,new,1,9", "U,a,old,1,8", "U,a,new,1,9", "D,b,,,5")
    result = contacts.load("U,a,old,1,8", "U,a,new,1,9", "I,b,late,2,4", "I,c,c@x,3,1")
    assert result.counts("Contact") == {"read": 4, "inserted": 1, "superseded": 3}
    assert contacts.rows == [("a", "new", 1, "A"), ("c", "c@x", 3, None)]


def test_row_without_a_number_or_of_another_table_keeps_no_other_out(contacts):
    contacts.job(IN_SEQUENCE, "where: mail <> 'other'")
    assert reasons(contacts.load("U,a,new,1,9", "U,a,bad,1", "U,a,other,old,10")).keys() == {3, 4}
    assert contacts.rows[0][1] == "new"


def test_each_staging_table_has_its_own_numbers(contacts, project):
    contacts.job(IN_SEQUENCE)
    contacts.load("U,a,new,1,9")
    project.edit("Contact:", "Other:")
    contacts.write("U,a,other,1,1")
    assert project.run().counts("Other")["updated"] == 1


def test_sequence_is_remembered_only_of_what_stays_applied(contacts):
    contacts.job(IN_SEQUENCE)
    contacts.load("U,a,one,1,1")
    result = contacts.load("U,a,two,1,2", "U,b,x,2,2", "U,b,y,2,2", "U,c,c@x,1")
    assert reasons(result).keys() == {3, 4, 5}
    assert contacts.project.dtu("undo", "--yes").status == 0
    assert contacts.load("U,a,zero,1,0").counts("Contact") == {"read": 1, "superseded": 1}
    contacts.load("U,a,two,1,2", "U,b,y,2,2")
    assert [row[1] for row in contacts.rows] == ["two", "y"]
    contacts.write("U,a,anew,1,1")
    assert contacts.project.run("--full").counts("Contact")["updated"] == 1


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.thorough_if(r"-\d\d|-[3-9]|postgresql-[1-9]")
def test_random_changes_end_as_if_applied_one_by_one(contacts, seed):
    """`own` tells which stored row a key has ended with."""
    contacts.job(RENAMING, "null_overwrite: true")
    chance, rows = random.Random(seed), {row[0]: row[1:] for row in (A, B)}
    for round_ in range(4):
        lines, deleted = [], {}
        for _ in range(chance.randrange(25)):
            key, other = chance.choices("abcde", k=2)
            values = chance.choice(["m", None]), chance.randrange(99)
            given = f"{values[0] or ''},{values[1]}"
            if key not in rows:
                lines.append(f"I,{key},{given}")
                rows[key] = (*values, deleted.pop(key, None))
            elif chance.random() < 0.2:
                lines.append(f"D,{key}")
                deleted[key] = rows.pop(key)[2]
            else:
                other = key if other in rows else other
                lines += [f"B,{key}", f"U,{other},{given}"]
                rows[other] = (*values, rows.pop(key)[2])
                deleted.pop(other, None)
        assert contacts.load(*lines).outcome == "clean"
        assert contacts.rows == [(key, *rows[key]) for key in sorted(rows)], lines
        contacts.database.execute(f"UPDATE contact SET own = code, age = {round_}")
        rows = {key: (row[0], round_, key) for key, row in rows.items()}


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("operation", "more", "message"),
    [
        ("opp", "", 'no field "opp". Did you mean "op"?'),
        ("{delete: D}", "", "needs the field with the action"),
        ("{from: op, insert: X, delete: x}", "", '"x" is listed twice'),
        ("op", "duplicates: last", "`operation` and `duplicates` do not go together"),
        ("op", "absent: {delete: true}", "a feed has only the changed rows"),
        ("op", "former_key: mail", "changes a key by `operation.before`"),
    ],
)
def test_mistakes_in_the_job(contacts, operation, more, message):
    contacts.job(operation, more)
    assert message in contacts.project.dtu("check").text
