"""A command in a process of its own, timed and under a time limit."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

STOPWATCH = Path(__file__).with_name("stopwatch.py")


class NoAnswer(Exception):
    """A tool failed or ran out of time."""


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process among it and its children."""
    text: str


def run(command, limit, folder=None, environment=None, deep_stack=False):
    environment = os.environ | (environment or {})
    if deep_stack:
        environment["BENCHMARK_DEEP_STACK"] = "1"
    with tempfile.NamedTemporaryFile("r") as report:
        watched = [sys.executable, "-I", "-S", STOPWATCH, report.name, *command]
        text = _text_of(watched, limit, cwd=folder, env=environment)
        return Finished(*map(float, report.read().split()), text)


def failure(text):
    """With the last line that speaks of an error, or else the last of all."""
    lines = text.strip().splitlines() or ["no message"]
    errors = [line for line in lines if re.search(r"error(?! test)", line, re.IGNORECASE)]
    return NoAnswer(f"failed: {(errors or lines)[-1].strip()[:200]}")


def _text_of(command, limit, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, start_new_session=True, **streams, **options) as process:
        try:
            text = process.communicate(timeout=limit)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise NoAnswer(f"over the limit of {limit:g} s") from None
        finally:
            if process.returncode is None:  # its whole group, which may hold compilers
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise failure(text)
    return text
