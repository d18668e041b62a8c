"""Run a command in a process of its own, and watch or measure it."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support.project import DTU

# A child's peak counts the memory of the process that forked it, so a small one stands between.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(status, peak // (1024 * 1024 if sys.platform == "darwin" else 1024))
"""


def peak_megabytes(command):
    """The exit status, the peak resident memory and the output."""
    measuring = [sys.executable, "-c", _MEASURE, *map(str, command)]
    *output, last = subprocess.check_output(measuring, text=True).splitlines()
    status, megabytes = map(int, last.split())
    return status, megabytes, "\n".join(output)


def until(look):
    for _ in range(1200):
        if look():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def start(project):
    return subprocess.Popen(
        [*DTU, "run", "--json", project.path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs, such as these tests, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
