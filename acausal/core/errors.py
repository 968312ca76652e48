"""The errors and warnings that users see, and helpers for wording them."""

from __future__ import annotations

import contextlib
import difflib
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY_FOLDER = _PACKAGE_FOLDER + "components" + os.sep
_GO_BETWEENS = frozenset({"contextlib", "copy", "functools", "numpy", "scipy"})
"""Packages through which the engine calls itself."""
_thread = threading.local()


class AcausalError(Exception):
    """Base of every error that acausal raises."""


class ModelError(AcausalError):
    """The model's structure, units, parameter values or initial conditions are wrong."""


class UnknownAttributeError(ModelError, AttributeError):
    """A misspelt attribute; `hasattr` and `getattr` with a default still work."""


class DataError(AcausalError):
    """A file cannot be read or written."""


class SimulationError(AcausalError):
    """A run could not go on. `result` holds the run so far, and `time` is where it ended."""

    def __init__(self, message: str, result: Any = None, time: float | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.time = time


class StartError(SimulationError, ModelError):
    """No consistent start was found: the model may have none, or the search went astray."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `result` holds the run so far, and `time` is where it ended.

    It is no `Exception`, so a loop that skips failed runs still stops.
    """

    def __init__(self, message: str, result: Any = None, time: float | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.time = time


class ModelWarning(UserWarning):
    """The model runs, but perhaps not as its author meant."""


def modeller_frame() -> tuple[FrameType, int]:
    """The nearest calling frame outside the engine, and how many calls away it is."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None:
        file = frame.f_code.co_filename
        is_engine = file.startswith(_PACKAGE_FOLDER) and not file.startswith(_LIBRARY_FOLDER)
        if not is_engine and _package_of(frame) not in _GO_BETWEENS:
            break
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def warn(message: str) -> None:
    """Issue a `ModelWarning` that points at the user's line."""
    for noted in getattr(_thread, "notes", ()):
        noted.append(message)
    if (collected := getattr(_thread, "warnings", None)) is not None:
        collected.append(message)
    else:
        warnings.warn(message, ModelWarning, stacklevel=modeller_frame()[1])


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Takes what this thread gives to `warn`. `catch_warnings` would affect all threads."""
    outer = getattr(_thread, "warnings", None), getattr(_thread, "notes", ())
    _thread.warnings, _thread.notes = [], ()
    try:
        yield _thread.warnings
    finally:
        _thread.warnings, _thread.notes = outer


@contextlib.contextmanager
def noted_warnings(noted: list[str]) -> Iterator[list[str]]:
    """Adds to `noted` the warnings that pass on their way out, even if a filter then hides them."""
    outer = getattr(_thread, "notes", ())
    _thread.notes = (*outer, noted)
    try:
        yield noted
    finally:
        _thread.notes = outer


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choices, or lists them if none is close."""
    known = list(dict.fromkeys(choices))
    close = [choice for choice in known if choice.lower() == name.lower()]
    if not close:
        folded = {choice.lower(): choice for choice in known}
        close = [folded[match] for match in difflib.get_close_matches(name.lower(), folded, 3)]
    return suggest(close, known)


def suggest(close: Sequence[str], known: Sequence[str]) -> str:
    """Return a sentence that suggests the `close` names, or else lists the `known` ones."""
    if close:
        return f" Did you mean {' or '.join(map(repr, close))}?"
    return f" There is: {listing(known, 12)}." if known else ""


def listing(items: Sequence[str], limit: int = 8, total: int | None = None) -> str:
    """Join names, cut short so that a message stays readable in a huge model."""
    hidden = (len(items) if total is None else total) - min(limit, len(items))
    return ", ".join(items[:limit]) + (f" and {hidden:,} more" if hidden > 0 else "")


def counted(count: int, noun: str) -> str:
    """`1 equation`, `2 equations`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
