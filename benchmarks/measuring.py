"""An empty database for a benchmark, and the time and memory that work in it takes."""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.databases import Postgres, Sqlite
from tests.support.postgres import PostgresServer, find_programs
from tests.support.processes import peak_megabytes
from tests.support.project import DTU

WITH_STDERR = ["sh", "-c", 'exec "$@" 2>&1', "sh"]


@dataclass
class Cost:
    wall: float = 0
    client: float = 0
    server: float = 0
    megabytes: float = 0

    @property
    def cpu(self):
        return self.client + self.server

    def __str__(self):
        memory = f", {self.megabytes:.0f} MB" if self.megabytes else ""
        cpu = f"client {self.client:.1f}, server {self.server:.1f}"
        return f"{self.wall:6.1f} s (CPU: {cpu}){memory}"


def median(costs):
    """Each figure's median, and the highest of the memory peaks."""
    times = (statistics.median(getattr(c, n) for c in costs) for n in ("wall", "client", "server"))
    return Cost(*times, max(cost.megabytes for cost in costs))


def arguments(description, rows, databases=("postgresql", "sqlite"), rounds=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--database", choices=databases, default=databases[0])
    parser.add_argument("--rows", type=int, default=rows)
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--profile", action="store_true", help="list the slowest steps")
    return parser.parse_args()


@contextmanager
def bench(dialect):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dtu-bench-")))
        if dialect == "sqlite":
            database = Sqlite(folder / "bench.db")
        else:
            programs = find_programs() or sys.exit("Install PostgreSQL, or use --database sqlite.")
            server = PostgresServer(programs, durable=True)
            stack.callback(server.remove)
            database = Postgres(server)
        yield Bench(folder, stack.enter_context(closing(database)))


class Bench:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        self._server = None
        self.output = ""
        if database.dialect == "postgresql":
            self._server = psutil.Process(database.value("SELECT pg_backend_pid()")).parent()

    @contextmanager
    def beside(self):
        """Another empty database, on the same server."""
        with tempfile.TemporaryDirectory(dir=self.folder) as own:
            new = Postgres(self.database.server) if self._server else Sqlite(Path(own, "bench.db"))
            with closing(new):
                yield Bench(self.folder, new)

    def _server_seconds(self):
        """The server's processes, with those that have ended."""
        while self._server:
            try:
                family = [self._server, *self._server.children()]
                return sum(sum(process.cpu_times()[:4]) for process in family)
            except psutil.NoSuchProcess:
                continue
        return 0

    @staticmethod
    def _client_seconds():
        whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        return sum(sum(resource.getrusage(who)[:2]) for who in whose)

    def settle(self):
        """So that no measurement pays for what was written before it."""
        if self.database.dialect != "mssql":  # there, only the client is measured
            self.database.run("CHECKPOINT" if self._server else "PRAGMA wal_checkpoint")

    @contextmanager
    def measured(self):
        self.settle()
        cost, server = Cost(), self._server_seconds()
        client, started = self._client_seconds(), time.perf_counter()
        yield cost
        cost.wall = time.perf_counter() - started
        cost.client = self._client_seconds() - client
        cost.server = self._server_seconds() - server

    def run_job(self, text, expected=0):
        """`dtu run`, as a whole process."""
        job = self.folder / "job.yaml"
        job.write_text(f'datasources: {{db: "{self.database.target}"}}\n{text}', encoding="utf-8")
        return self.run([*DTU, "run", job], expected)

    def run_rival(self, name, file):
        return self.run(
            [sys.executable, "-m", "benchmarks.rivals", name, self.database.target, file]
        )

    def run(self, command, expected=0):
        with self.measured() as cost:
            status, cost.megabytes, self.output = peak_megabytes([*WITH_STDERR, *command])
        if status != expected:
            sys.exit(f"{command} ended with {status}:\n{self.output}")
        return cost

    def print_profile(self):
        last = "RunID = (SELECT MAX(RunID) FROM tzDTULog) AND Seconds >= 0.1"
        figures = "Seconds, ReadSeconds, ConvertSeconds, WriteSeconds"
        steps = f"SELECT {figures}, StepID FROM tzDTUStep WHERE {last} ORDER BY 1 DESC"
        for row in self.database.rows(steps):
            print(
                "  {:6.2f} s (reading {:.2f}, converting {:.2f}, writing {:.2f})  {}".format(*row)
            )


def verdict(what, figure, limit):
    """Whether the limit is met."""
    print(f"{what}: {figure:.2f}, limit {limit}: {'met' if figure <= limit else 'MISSED'}")
    return figure <= limit


def print_conditions(dialect):
    print(f"{dialect}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", flush=True)
