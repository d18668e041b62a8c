"""What the pages and the task build do with an upload, without Airflow around them."""

import io
import json
from contextlib import contextmanager
from itertools import count

from airflow_dtu.cli import shell
from airflow_dtu.journal.previews import Previews
from airflow_dtu.journal.runs import Request
from airflow_dtu.journal.stored_files import FileKind, StoredFiles
from airflow_dtu.report.html.paging import Asked
from airflow_dtu.report.html.preview_page import preview_page, shown_records
from airflow_dtu.report.html.served import Served
from airflow_dtu.report.rejects_workbook import write_rejects
from airflow_dtu.run import stored_preview
from airflow_dtu.run.attended import drive
from airflow_dtu.run.past_runs import open_journal
from airflow_dtu.run.runner import Runner


class Uploads:
    def __init__(self, project):
        self._project = project
        self._numbers = count(1)

    @property
    def _plan(self):
        return shell.load_plan(self._project.path, None)

    @contextmanager
    def journal(self):
        with (
            open_journal(self._plan.job, "default", shell.environment()) as journal,
            journal.database.transaction(),
        ):
            yield journal

    def _runner(self):
        return Runner(self._plan, None, shell.environment(), attended=False)

    def _origin(self):
        return f"Airflow test {next(self._numbers)} build"

    def store(self, kind, content, name, **about):
        content, id_ = (
            content if isinstance(content, bytes) else content.encode(),
            next(self._numbers),
        )
        with self.journal() as journal:
            journal.prepare()
            about |= {"Name": name, "Milestone": "default"}
            StoredFiles(journal, "test").add_once(kind, io.BytesIO(content), id_, **about)
        return id_

    def files(self):
        with self.journal() as journal:
            return [file.Name for file in StoredFiles(journal, "test").all()]

    def previews(self):
        with self.journal() as journal:
            return Previews(journal, self._plan.job).all()

    def _preview(self, make_request):
        with (
            self._runner() as runner,
            stored_preview.storing_preview(runner, make_request(runner), self._origin()),
        ):
            pass
        return self.previews()[0]

    def preview(self, content, name="up.csv", source="People", *, whole=False):
        id_ = self.store(FileKind.UPLOAD, content, name, Source=source, IsWhole=int(whole))
        return self._preview(lambda runner: stored_preview.with_upload(runner, Request(), id_))

    def again(self, preview):
        return self._preview(lambda run: stored_preview.request_to_repeat(run, preview.RunID))

    def type_into(self, preview, line, **cells):
        (path,) = Request.from_json(preview.Request).files.values()
        content = json.dumps([[path, line, cells]])
        self.store(FileKind.CELLS, content, "cells.json", RunID=preview.RunID)

    def workbook(self, preview):
        path = self._project.folder / "rejects.xlsx"
        with self.journal() as journal:
            write_rejects(journal, self._plan.job, preview.RunID, path)
        return path

    def records(self, preview):
        """Each as its fate, its key, and its fields with their old and new values."""
        with self.journal() as journal:
            records = [each.record for each in shown_records(journal, preview, None)]
        return [(r.fate, r.name, {c.name: (c.old, c.new) for c in r.cells}) for r in records]

    def page(self, preview, **asked):
        with self.journal() as journal:
            served = Served(may_write=True)
            return preview_page(journal, self._plan.job, preview, Asked(**asked), served)

    def apply(self, preview):
        """Gives the report."""
        with self._runner() as runner:
            runner.start(stored_preview.request_to_apply(runner, preview.RunID), self._origin())
            try:
                stored_preview.apply_preview(runner, None, "")
            except BaseException:
                runner.finalize()
                raise
            return drive(runner, list(runner.plan.tasks.values()), lambda _: None, finish=True)
