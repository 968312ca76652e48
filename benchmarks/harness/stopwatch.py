"""Runs a command, and writes its seconds and peak megabytes to a file.

A child inherits its parent's peak memory, so this small process stands between it and the harness.
"""

import os
import resource
import sys
import time

DEEP_STACK = 2**30  # not unlimited, which would give each thread only 2 MB

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    _, most = resource.getrlimit(resource.RLIMIT_STACK)
    if os.environ.get("BENCHMARK_DEEP_STACK"):
        size = DEEP_STACK if most == resource.RLIM_INFINITY else most
        resource.setrlimit(resource.RLIMIT_STACK, (size, most))
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - began
    with open(report, "w") as file:
        print(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
