"""Many small rules under a real scheduler, against as many plain tasks that run the same SQL."""

import statistics
import sys
from datetime import datetime

from benchmarks import measuring
from tests.support.airflow_server import Server

RULES, ROWS = 40, 100
LIMIT = 1.15
RULE = "- {{update_rule: r{0}, table: item, query: 'SELECT id, n + 1 AS n_New FROM item'}}"
PLAIN = '''
from airflow.sdk import DAG, chain, task

@task
def rule():
    import psycopg

    with psycopg.connect("{url}") as connection:
        connection.execute("""UPDATE item SET n = r.n_New
            FROM (SELECT id, n + 1 AS n_New FROM item) AS r WHERE r.id = item.id""")

with DAG("plain"):
    chain(*(rule() for _ in range({rules})))
'''


def seconds_of(server, dag_id):
    """From the start of the DAG run to its end, by Airflow's own account."""
    run = server.trigger(dag_id)
    assert server.wait_for("the run", lambda: server.api.final_state(run.path), 900) == "success"
    times = server.api.call("GET", run.path)
    start, end = (datetime.fromisoformat(times[name]) for name in ("start_date", "end_date"))
    return (end - start).total_seconds()


def main():
    options = measuring.arguments(__doc__, ROWS, ["postgresql"], rounds=1)
    measuring.print_conditions(options.database)
    seconds = {"plain": [], "rules": []}
    with measuring.bench(options.database) as bench:
        database, folder = bench.database, bench.folder / "job"
        database.run("CREATE TABLE item (id integer PRIMARY KEY, n integer)")
        database.run(f"INSERT INTO item SELECT generate_series(1, {options.rows}), 0")
        head = ["job: rules", f'datasources: {{db: "{database.target}"}}', "steps:"]
        folder.mkdir()
        (folder / "job.yaml").write_text("\n".join([*head, *map(RULE.format, range(RULES))]))
        with Server(bench.folder) as server:
            server.deploy("plain", dag_file=PLAIN.format(url=database.target, rules=RULES))
            server.deploy("rules", folder=folder)
            for dag_id in [*seconds] * options.rounds:
                seconds[dag_id].append(seconds_of(server, dag_id))
                print(f"{dag_id} {seconds[dag_id][-1]:6.1f} s", flush=True)
        assert database.column("SELECT DISTINCT n FROM item") == [2 * RULES * options.rounds]
    plain, own = map(statistics.median, seconds.values())
    return not measuring.verdict("Rules to plain tasks", own / plain, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
