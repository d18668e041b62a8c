"""`dtu scaffold` and `dtu promote`."""

from contextlib import closing
from pathlib import Path

from airflow_dtu.cli import setting_up
from airflow_dtu.definition.freezing import as_yaml, checksum, locked_path
from airflow_dtu.definition.loading import load_job
from airflow_dtu.definition.settings import settings_for
from airflow_dtu.mapping import scaffolding
from airflow_dtu.mapping.source_steps import Prepare
from airflow_dtu.plan.planner import plan_job
from airflow_dtu.report.workbook import replacing
from airflow_dtu.run.inspection import Inspector
from airflow_dtu.run.promotion import promoted

_SEAL = "# Checksum: "


def scaffold(path: Path) -> None:
    plan, written = plan_job(load_job(path, drafting=True)), list[Path]()
    steps = [task.step for task in plan.tasks.values()]
    with closing(Inspector(plan, settings_for(plan.job), setting_up.environment())) as inspector:
        for task in plan.tasks.values():
            if isinstance(task.step, Prepare):
                with inspector.looking_at(task.id) as run:
                    written += scaffolding.scaffold(run, task.step.spec, steps)
    print("\n".join(f"Wrote {each}" for each in written) or "Nothing is missing.")
    if any(each.suffix == ".sql" for each in written) and "views" not in plan.job.model_fields_set:
        print("Add this line to the job:  views: [views/*.sql]")


def _is_unedited(frozen: Path) -> bool:
    text, _, seal = frozen.read_text(encoding="utf-8", errors="replace").rpartition(_SEAL)
    return checksum(text) == seal.strip()


def promote(path: Path, from_: str, to: str) -> None:
    job = load_job(path)
    settings_for(job, from_)
    document = promoted(job, setting_up.load_plan(path, from_), from_, to, setting_up.environment())
    target = locked_path(path, to)
    with replacing(target, _is_unedited) as draft:
        text = f"# The frozen copy that {to} runs. To change it, promote {path.name} again.\n"
        text += as_yaml(document)
        draft.write_text(f"{text}{_SEAL}{checksum(text)}\n", encoding="utf-8")
        plan_job(load_job(draft))  # what cannot be loaded must not replace what can
    print(f"Wrote {target}. From now on, {to} runs only this copy.")
