"""Refuse a source whose rules would read a field or a target that is not filled yet."""

from airflow_dtu.database import lexer
from airflow_dtu.definition.rules import RuleSpec
from airflow_dtu.definition.sql import SqlText
from airflow_dtu.errors import StepError
from airflow_dtu.mapping.generating import rule_order, view_name
from airflow_dtu.mapping.rule_order import columns_read
from airflow_dtu.mapping.tables import Working
from airflow_dtu.rules.views import JobViews
from airflow_dtu.steps.context import Run


class EarlyReads:
    def __init__(self, run: Run, working: Working) -> None:
        self._run, self._working = run, working
        in_files = {v.word: v.rest for v in JobViews(run).views if v.database is run.database}
        self._definitions = {**run.database.catalogue.definitions(), **in_files}

    def refuse(self) -> None:
        working, source = self._working, self._working.source
        order = rule_order(self._run.job, working.name, working.mappings, source)
        sql = {field: self._sql_of(field) for field in order if working.mappings[field].active}
        for place, field in enumerate(sql):
            if working.mappings[field].rule:
                self._refuse_empty_fields(
                    field, columns_read(self._text(working.mappings[field].rule))
                )
            elif working.name.casefold() in lexer.words(sql[field]):
                self._refuse_in_view(field, {f: sql[f] for f in list(sql)[place:]})
        texts = [
            f"FROM {table}" for table in (source.table, *(j.table for j in source.joins.values()))
        ]
        texts += [self._text(source.where), *sql.values()]
        for rule in source.rules:
            if isinstance(rule, RuleSpec) and rule.active and not rule.datasource:
                texts.append(self._text(rule.query) or f"FROM {rule.subject}")
        self._refuse_later_targets(lexer.tables(self._with_definitions("\n".join(texts))))

    def _text(self, sql: SqlText | None) -> str:
        return sql.for_dialect(self._run.database.dialect) if sql else ""

    def _sql_of(self, field: str) -> str:
        mapping = self._working.mappings[field]
        named = mapping.procedure or view_name(self._working.name, field, mapping)
        return self._with_definitions(self._text(mapping.rule) or named)

    def _with_definitions(self, sql: str) -> str:
        """The text, and that of the views and procedures that it leads to."""
        texts, seen = [sql], set[str]()
        for text in texts:  # grows as it goes
            new = (lexer.words(text) & self._definitions.keys()) - seen
            seen |= new
            texts += [self._definitions[name] for name in new]
        return "\n".join(texts)

    def _refuse_empty_fields(self, field: str, read: set[str]) -> None:
        working = self._working
        if any(rule.active for rule in working.source.rules):
            return  # a manual rule may fill any field
        for other in (other for other in working.target.columns if other.casefold() in read):
            mapping, is_legacy = working.mappings.get(other), working.origin.find(other)
            if other == field and not is_legacy:
                raise StepError(
                    f"the rule of {field} reads {field}, which is still empty: "
                    f"{working.origin.name} has no such column."
                )
            is_empty = not mapping or mapping.internal or mapping.not_used
            if other != field and is_empty and is_legacy:
                raise StepError(
                    f"the rule of {field} reads {other}, which no mapping fills. The legacy "
                    f"column is {working.legacy(other).name} there."
                )

    def _refuse_in_view(self, field: str, remaining: dict[str, str]) -> None:
        """`remaining` has the SQL of this rule, and of those that run after it."""
        working, words = self._working, lexer.words(remaining[field])
        if working.mappings[field].view and working.origin.find(field):
            legacy = working.legacy(field).name
            knows = not words.isdisjoint({legacy.casefold(), working.origin.name.casefold()})
            if field.casefold() in words and not knows:
                raise StepError(
                    f"the view of {field} reads {field}, which is still empty. In {working.name}, "
                    f"the legacy column is {legacy}."
                )
        for other, sql in remaining.items():
            if (
                other != field
                and other.casefold() in words
                and field.casefold() not in lexer.words(sql)
            ):
                raise StepError(
                    f"the rule of {field} reads {other}, whose rule runs later. "
                    f"List {other} before {field}."
                )

    def _refuse_later_targets(self, tables: set[str]) -> None:
        """They hold the rows of an earlier run, or none."""
        run, own = self._run, self._working.target.name
        for name, target in run.job.targets.items():
            is_later = any(run.is_to_come(f"{name}_{each}_truncate") for each in target.sources)
            if name != own and name.casefold() in tables and is_later:
                raise StepError(
                    f"{self._working.name} reads {name}, which this run fills only later. "
                    f"List {name} before {own}."
                )
