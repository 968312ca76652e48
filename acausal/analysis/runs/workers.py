"""Threads, processes and Dask clusters behind one interface."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import io
import multiprocessing
import os
import pickle
import secrets
import sys
import threading
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import cloudpickle

from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.study import Outcome, Study
from acausal.core.errors import ModelError, SimulationError
from acausal.simulation.model import programs_of
from acausal.symbolic.external import Function

_RECOUNT_AFTER = 2.0  # seconds; a cluster may grow
Batch = tuple[list[Outcome], float]
"""With the seconds that the runs took."""

_MOST_OPENED = 2
_opened: collections.OrderedDict[str, Study] = collections.OrderedDict()
_opening = threading.Lock()


class Pool:
    """Any executor. What it is given is packed, since it may leave this process."""

    batch_seconds = 0.25

    def __init__(self, executor: Any, study: Study) -> None:
        self._executor, self._token, self._study = executor, secrets.token_hex(16), packed(study)

    def workers(self) -> int:
        return getattr(self._executor, "_max_workers", None) or max(16, count_cores())

    def submit(self, cases: list[Case]) -> Any:
        return self._executor.submit(run_packed, self._token, self._study, packed(cases))

    def result(self, future: Any) -> Batch:
        batch: Batch = pickle.loads(future.result())
        return batch

    def is_loss(self, error: BaseException) -> bool:
        """Whether a worker has died, perhaps of one of its runs."""
        return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"

    def recover(self, error: BaseException) -> bool:
        """After a loss, with nothing under way: whether the work can go on."""
        return not isinstance(error, BrokenExecutor)

    def close(self) -> None:
        """The user's executor stays open."""


class _Threads(Pool):
    batch_seconds = 0.05

    def __init__(self, executor: ThreadPoolExecutor | None, study: Study) -> None:
        self._is_own, self._shared = executor is None, study
        self._executor = executor or ThreadPoolExecutor(count_cores(), "acausal")
        self._busy: set[int] = set()
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, cases: list[Case]) -> Any:
        return self._executor.submit(self._run, cases)

    def result(self, future: Any) -> Batch:
        batch: Batch = future.result()
        return batch

    def close(self) -> None:
        """Ctrl-C reaches only the main thread, so pass it on to the runs that are under way."""
        with self._lock:
            self._is_closed = True
            for thread in self._busy:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                )
        if self._is_own:
            self._executor.shutdown(cancel_futures=True)

    def _run(self, cases: list[Case]) -> Batch:
        try:
            with self._lock:
                if self._is_closed:
                    return [], 0.0
                self._busy.add(threading.get_ident())
            return run_batch(self._shared, cases)
        finally:
            with self._lock:
                self._busy.discard(threading.get_ident())


class _Processes(Pool):
    """A process that dies breaks its whole pool for good, so a like one takes over."""

    _is_own = False

    def recover(self, error: BaseException) -> bool:
        self.close()
        old, self._is_own = self._executor, True
        self._executor = ProcessPoolExecutor(
            old._max_workers, old._mp_context, old._initializer, old._initargs
        )
        with contextlib.suppress(BrokenExecutor):
            return bool(self._executor.submit(os.getpid).result())
        return False

    def close(self) -> None:
        if self._is_own:
            self._executor.shutdown(cancel_futures=True)


class _Cluster(Pool):
    def __init__(self, client: Any, study: Study) -> None:
        super().__init__(client, study)
        # As the result of a task it is sent once, and unlike scattered data it outlives a worker.
        self._study = client.submit(bytes, self._study, key=f"study-{self._token}")
        self._count, self._counted_at = 1, -_RECOUNT_AFTER

    def workers(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_AFTER:
            self._count = max(1, sum(self._executor.nthreads().values()))
            self._counted_at = time.monotonic()
        return self._count

    def submit(self, cases: list[Case]) -> Any:
        arguments = self._token, self._study, packed(cases)
        return self._executor.submit(run_packed, *arguments, pure=False)


def may_fork(study: Study) -> bool:
    """Only a process without other threads can safely, and a user's function may have a state."""
    others = [each for each in threading.enumerate() if type(each).__name__ != "TMonitor"]
    is_alone = len(others) == 1 and not multiprocessing.current_process().daemon
    has_calls = any(program.has_calls for program in programs_of(study.model).programs)
    return sys.platform == "linux" and count_cores() > 1 and is_alone and not has_calls


def forked_pool(study: Study) -> Pool:
    """For runs so short that Python's share of them, which holds the GIL, makes threads useless."""
    executor = ProcessPoolExecutor(count_cores(), multiprocessing.get_context("fork"))
    try:
        pool = _Processes(executor, study)
        with warnings.catch_warnings():  # about the threads of BLAS, which looks after them
            warnings.simplefilter("ignore", DeprecationWarning)
            executor.submit(os.getpid).result()
    except (ModelError, OSError, BrokenExecutor):
        executor.shutdown(cancel_futures=True)
        return _Threads(None, study)
    pool._is_own, pool.batch_seconds = True, _Threads.batch_seconds
    return pool


def pool_for(executor: Any, study: Study) -> Pool:
    if executor is None or isinstance(executor, ThreadPoolExecutor):
        return _Threads(executor, study)
    if isinstance(executor, ProcessPoolExecutor):
        return _Processes(executor, study)
    check_executor(executor)
    try:
        return (_Cluster if hasattr(executor, "nthreads") else Pool)(executor, study)
    except ModelError:
        raise
    except Exception as error:
        raise refusal(error) from error


def check_executor(executor: Any) -> None:
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise ModelError(
            "executor= takes an executor of concurrent.futures, such as ThreadPoolExecutor(4), or "
            f"a dask.distributed.Client, not {executor!r}."
        )


def refusal(error: BaseException) -> ModelError:
    return ModelError(
        f"The executor cannot do the runs: {error!r}. It must be open, and its workers must be "
        "able to import acausal and the modules of any ac.external function. A script that starts "
        "processes needs `if __name__ == '__main__':`."
    )


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
