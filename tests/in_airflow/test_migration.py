"""The sample migration through a DAG, and a frozen copy as a DAG of its own."""

import pytest

from airflow_dtu import load_dags
from tests.support import migration


@pytest.mark.only_on("sqlite")
def test_dag_exports_the_expected_file_and_a_frozen_copy_has_its_own(inline, project, new_database):
    migration.install(project)
    migration.load_legacy(mock := new_database("sqlite"))
    milestones = f'milestones: {{dev: , mock1: {{datasources: {{db: "{mock.target}"}}}}}}'
    project.edit(
        "\nviews:", f"\n{milestones}\nschedule: '@daily'\nscheduled_milestone: mock1\nviews:"
    )
    project.dtu("promote", "dev", "mock1")
    dags = {}
    load_dags(project.folder, dags)
    offered = {
        dag.dag_id: (dag.params.get_param("milestone").schema["enum"], bool(dag.schedule))
        for dag in dags.values()
    }
    assert offered == {"test": (["dev"], False), "test.mock1": (["mock1"], True)}
    assert dags["dtu_test"].task_group_dict["KNA1_SHOP"].parent_group.group_id == "KNA1"
    inline.run(project, "test.mock1")
    assert migration.exported(project, "mock1") == migration.EXPECTED
