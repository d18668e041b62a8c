"""Run a command in a process of its own, and measure it."""

import subprocess
import sys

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
