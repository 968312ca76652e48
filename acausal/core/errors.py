"""The errors and warnings that users see, and functions that help to word them."""

import contextlib
import difflib
import importlib
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY_FOLDER = _PACKAGE_FOLDER + "components" + os.sep
_INTERMEDIARIES = frozenset({"contextlib", "copy", "functools", "numpy", "scipy"})
"""Packages through which the engine calls its own code. Their frames are not the user's."""
_thread = threading.local()


class AcausalError(Exception):
    """The base class of every error that acausal raises."""


class ModelError(AcausalError):
    """The model's structure, units, parameter values or initial conditions are wrong."""


class UnknownAttributeError(ModelError, AttributeError):
    """An attribute is misspelt. `hasattr` and `getattr` with a default still work."""


class DataError(AcausalError):
    """A file cannot be read or written."""


class SimulationError(AcausalError):
    """A run could not go on. `result` holds the run so far, and `time` is where it ended."""

    def __init__(self, message: str, result: Any = None, time: float | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.time = time


class StartError(SimulationError, ModelError):
    """No consistent initial values were found. There may be none, or the search failed."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `result` holds the run so far, and `time` is where it ended.

    It is not an `Exception`, so a loop that skips failed runs still stops.
    """

    def __init__(self, message: str, result: Any = None, time: float | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.time = time


class ModelWarning(UserWarning):
    """The model runs, but perhaps not as its author meant."""


def find_user_frame() -> tuple[FrameType, int]:
    """Return the nearest calling frame outside the engine, and how many calls away it is."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None:
        file = frame.f_code.co_filename
        is_engine = file.startswith(_PACKAGE_FOLDER) and not file.startswith(_LIBRARY_FOLDER)
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if not is_engine and package not in _INTERMEDIARIES:
            break
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str) -> None:
    """Issue a `ModelWarning` that points at the user's line."""
    for noted in getattr(_thread, "notes", ()):
        noted.append(message)
    if (collected := getattr(_thread, "warnings", None)) is not None:
        collected.append(message)
    else:
        warnings.warn(message, ModelWarning, stacklevel=find_user_frame()[1])


@contextlib.contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of issuing them. `catch_warnings` affects all."""
    outer = getattr(_thread, "warnings", None), getattr(_thread, "notes", ())
    _thread.warnings, _thread.notes = [], ()
    try:
        yield _thread.warnings
    finally:
        _thread.warnings, _thread.notes = outer


@contextlib.contextmanager
def note_warnings(noted: list[str]) -> Iterator[list[str]]:
    """Copy this thread's warnings into `noted` as they are issued, even if a filter hides them."""
    outer = getattr(_thread, "notes", ())
    _thread.notes = (*outer, noted)
    try:
        yield noted
    finally:
        _thread.notes = outer


@contextlib.contextmanager
def prefix_errors(
    prefix: str, raised: type[AcausalError] = ModelError, caught: type[AcausalError] = ModelError
) -> Iterator[None]:
    """Begin the message of an error with what has caused it, and end it as a sentence."""
    try:
        yield
    except caught as error:
        text = prefix + str(error).removeprefix(prefix)
        raise raised(text if text.endswith((".", "?")) else f"{text}.") from None


def import_optional(
    package: str, extra: str, purpose: str, raised: type[Exception] = ImportError
) -> Any:
    """Import a package that only an extra of acausal installs, or say what needs it."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        remedy = f"pip install {package}"
        raise raised(f"{purpose} needs the extra acausal[{extra}]: {remedy}") from error


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest choices, or lists them if none is close."""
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
    """Join the first `limit` items and count the rest, so that a message stays short."""
    hidden = (len(items) if total is None else total) - min(limit, len(items))
    return ", ".join(items[:limit]) + (f" and {hidden:,} more" if hidden > 0 else "")


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 equation` and `2 equations`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
