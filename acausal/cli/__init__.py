"""The command line."""

from __future__ import annotations

import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acausal.cli.flags import parsed
from acausal.cli.inputs import record_files_read
from acausal.core.errors import AcausalError, Interrupted

_FAILED, _INTERRUPTED = 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    options = parsed(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings(), record_files_read() as options.files_read:
            warnings.showwarning = _show_warning
            options.command(options)
    except KeyboardInterrupt as stop:
        time = stop.time if isinstance(stop, Interrupted) else None
        where = "" if time is None else f" at t = {time:.7g} s"
        print(f"Interrupted{where}.", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if options.traceback:
            raise
        print(f"error: {_explained(error)}", file=sys.stderr)
        return _FAILED
    return 0


def _explained(error: Exception) -> str:
    """Our errors speak for themselves. A plain Python error gets the user's line."""
    if isinstance(error, AcausalError):
        return str(error)
    text = "".join(traceback.format_exception_only(error)).strip()
    ours = str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<"
    frames = traceback.extract_tb(error.__traceback__)
    for frame in [frame for frame in frames if not frame.filename.startswith(ours)][-1:]:
        text += f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return f"{text}\nAdd --traceback for more."


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
