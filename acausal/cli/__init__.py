"""The entry point of the command line, which turns errors into messages and an exit status."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acausal.cli.command_files import record_files_read
from acausal.cli.flags import parse_flags
from acausal.core.errors import AcausalError, Interrupted

_FAILED, _INTERRUPTED = 1, 130
_FAILING_HANDLERS = "strict", "surrogateescape"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # A pipe on Windows is not Unicode. Escape a symbol such as Ω there, as stderr does.
    out = sys.stdout
    if isinstance(out, io.TextIOWrapper) and not out.closed and out.errors in _FAILING_HANDLERS:
        out.reconfigure(errors="backslashreplace")
    options = parse_flags(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings(), record_files_read() as options.files_read:
            warnings.showwarning = _show_warning
            options.command(options)
    except KeyboardInterrupt as stop:
        time = stop.time if isinstance(stop, Interrupted) else None
        where = "" if time is None else f" at t = {time:.7g} s"
        print(f"Interrupted{where}.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, as in `acausal check --dump | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())  # for Python's last flush
        return _FAILED
    except Exception as error:
        if options.traceback:
            raise
        print(f"error: {_explain_error(error)}", file=sys.stderr)
        return _FAILED
    return 0


def _explain_error(error: Exception) -> str:
    """Return the message of an error. One that is not ours also gets the user's line of code."""
    if isinstance(error, AcausalError):
        return str(error)
    text = "".join(traceback.format_exception_only(error)).strip()
    ours = str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<"
    frames = reversed(traceback.extract_tb(error.__traceback__))
    if frame := next((each for each in frames if not each.filename.startswith(ours)), None):
        text += f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return f"{text}\nAdd --traceback for more."


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
