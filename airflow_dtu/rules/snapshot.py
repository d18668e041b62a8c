"""Refresh a snapshot: a local copy of another datasource's table or query."""

from collections.abc import Iterator, Sequence

from airflow_dtu import names
from airflow_dtu.database import lexer
from airflow_dtu.database.base import Database
from airflow_dtu.database.catalogue import ColumnInfo, Generated, TableInfo
from airflow_dtu.database.survey import Survey
from airflow_dtu.database.user_sql import Statement
from airflow_dtu.definition.rules import SnapshotSpec
from airflow_dtu.errors import StepError
from airflow_dtu.rules.insert import insert_rows
from airflow_dtu.rules.rule import Join, Match
from airflow_dtu.rules.rule_rows import RuleRows
from airflow_dtu.spool import Spool
from airflow_dtu.steps.base import Step, names_in, own_tables
from airflow_dtu.steps.context import Run


class Snapshot(Step):
    spec: SnapshotSpec
    only_copies = True

    def __init__(self, spec: SnapshotSpec) -> None:
        self.spec = spec
        self.id = spec.id
        self._origin = spec.from_
        self.reads_from = spec.from_.datasource
        self.label = f"SNAPSHOT {spec.subject} from {self.reads_from} {spec.from_.table or 'query'}"

    def is_repeatable(self, run: Run) -> bool:
        return run.datasource(self.spec.datasource) is not run.datasource(self.reads_from)

    def _source_table(self, run: Run) -> TableInfo | None:
        return run.table(self.reads_from, self._origin.table) if self._origin.table else None

    def _query(self, run: Run) -> Statement:
        source = run.datasource(self.reads_from)
        if self._origin.query:
            return source.query(
                self._origin.query.for_dialect(source.dialect), run.resolver(source)
            )
        table = run.table(self.reads_from, self._origin.table or "")
        return source.tables.reading(table, table.column_names)

    def run(self, run: Run) -> int:
        database, source = run.open(self.spec.datasource, writes=True), run.open(self.reads_from)
        # The old snapshot is touched only once the source has been read to its end.
        with Spool() as spool:
            existing = database.catalogue.find(self.spec.subject)
            with source.stream(self._query(run), heard=True) as (columns, batches):
                if twice := names.repeated(columns):
                    raise StepError(f"the query has two columns named {twice}.")
                surveys = {c: Survey() for c in columns if not (existing and existing.find(c))}
                for batch in batches:
                    spool.add(list(map(tuple, batch)))
                    for name, survey in surveys.items():
                        place = columns.index(name)
                        survey.add([row[place] for row in batch])
            table = self._shaped(run, existing, surveys)
            wanted = {
                c: table.column(c) for c in columns if table.column(c).generated != Generated.ALWAYS
            }
            rows = RuleRows(database, wanted)
            rows.receive(columns, spool.read())
        for column in table.columns:
            if not names.find(column.name, columns) and column.generated == Generated.NO:
                run.findings.warn(f"the source has no column {column.name} for {table.name}")
        deleted = database.tables.truncate(table)
        inserted = insert_rows(Join(database, Match(table, [], wanted), rows))
        database.tables.analyze(database.tables.of(table))
        run.audit(table.name, "snapshot", inserted=inserted, deleted=deleted)
        return inserted

    def may_write_beyond(self, run: Run) -> bool:
        """Only a copy of the work tables depends on the input."""
        if run.datasource(self.reads_from) is not run.database:
            return False
        return not own_tables(run).isdisjoint(run.database.catalogue.reach(self.names_used(run)))

    def _shaped(self, run: Run, existing: TableInfo | None, new: dict[str, Survey]) -> TableInfo:
        """The snapshot, with every column that the source has."""
        database, source = run.datasource(self.spec.datasource), run.datasource(self.reads_from)
        path = lexer.name_parts(self.spec.subject)
        if existing and not new:
            return existing
        origin = self._source_table(run)
        declared = origin.columns if origin else source.catalogue.describe(self._query(run))
        shape = {name: _spelling(database, source, declared, name, s) for name, s in new.items()}
        key = origin.primary_key if origin and not existing else ()
        database.tables.create_or_extend(existing.path if existing else path, shape, key)
        return database.catalogue.table(path)

    def check(self, run: Run) -> Iterator[str]:
        if self._origin.query or run.table_if_there(self.reads_from, self._origin.table or ""):
            self._query(run)
        yield from ()

    def explain(self, run: Run) -> list[str]:
        return [run.datasource(self.reads_from).show(self._query(run))]

    def names_used(self, run: Run) -> set[str]:
        return names_in(run, self._origin.query, self.reads_from) or lexer.words(
            self._origin.table or ""
        )

    def creates(self, run: Run) -> set[str]:
        return {lexer.name_parts(self.spec.subject)[-1].casefold()}

    def writes(self) -> list[tuple[str | None, str]]:
        return [(self.spec.datasource, self.spec.subject)]


def _spelling(
    database: Database, source: Database, declared: Sequence[ColumnInfo], name: str, survey: Survey
) -> str:
    column = next((c for c in declared if c.name == name and not c.takes_anything), None)
    same = column is not None and source.dialect == database.dialect
    return database.values.spell_copy(
        column or survey.column(name), same_dialect=same, survey=survey
    )
