"""Sends a study to another process, and its outcomes back, with the user's own functions."""

from __future__ import annotations

import collections
import ctypes
import io
import pickle
import threading
import time
from typing import Any

import cloudpickle

from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.study import Outcome, Study
from acausal.core.errors import ModelError, SimulationError
from acausal.symbolic.external import Function

Batch = tuple[list[Outcome], float]
"""With the seconds that the runs took."""

_MOST_OPENED = 2
_opened: collections.OrderedDict[str, Study] = collections.OrderedDict()
_opening = threading.Lock()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Function) and value.__module__ in ("__main__", "__mp_main__"):
            return type(value), (value._function, value._slopes)  # a worker has no such script
        if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            library = (value._objects or {}).get("0")
            if isinstance(library, ctypes.CDLL):
                return _c_function, (library._name, value.__name__, value.argtypes, value.restype)
        return super().reducer_override(value)


def packed(value: object) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except Exception as error:
        raise ModelError(
            f"The model cannot be sent to other processes: {error}. An ac.external function may "
            "use something that does not pickle, such as an open file or a lock. Define it in a "
            "module that the workers can import, or leave executor= out to use threads."
        ) from error
    return file.getvalue()


def run_batch(study: Study, cases: list[Case]) -> Batch:
    began = time.perf_counter()
    return [study.run(case) for case in cases], time.perf_counter() - began


def run_packed(token: str, study: bytes, cases: bytes) -> bytes:
    """In a worker, which opens each study once."""
    with _opening:
        if token not in _opened:
            _opened[token] = pickle.loads(study)
            while len(_opened) > _MOST_OPENED:
                _opened.popitem(last=False)
        opened = _opened[token]
    outcomes, seconds = run_batch(opened, pickle.loads(cases))
    for outcome in outcomes:
        outcome.error = outcome.error and _portable(outcome.error)
    return packed((outcomes, seconds))


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(packed(error))
    except Exception:
        return SimulationError(f"{type(error).__name__}: {error}")
    return error


def _c_function(library: str, name: str, argtypes: Any, restype: Any) -> Any:
    function = ctypes.CDLL(library)[name]
    function.argtypes, function.restype = argtypes, restype
    return function
