"""Handing out the runs of a study to threads, processes or a Dask cluster."""

import collections
import contextlib
import contextvars
import ctypes
import functools
import io
import math
import multiprocessing
import os
import pickle
import queue
import secrets
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import cloudpickle

from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.single_run import stop_request
from acausal.analysis.runs.study import RunOutcome, Study
from acausal.core.errors import ModelError, SimulationError
from acausal.simulation.progress import is_interactive
from acausal.symbolic.callees import Function

TimedOutcomes = tuple[list[RunOutcome], float]
"""The outcomes of some runs, and the seconds that they took."""
Keep = Callable[[int, RunOutcome], None]

_RECOUNT_SECONDS = 2.0  # a cluster may grow
_MAX_TASK_BYTES = 4_000_000
_MIN_FORKED_RUNS, _SHORT_RUN_SECONDS = 200, 0.008
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait
_DEATH = "The worker process died during this run, also when it was repeated alone"


class _Workers:
    """Any executor. The study and the cases are pickled, since they may leave this process."""

    task_seconds = 0.25
    """How long the runs that are submitted together should take."""

    def __init__(self, executor: Any, study: Study, is_own: bool = False) -> None:
        self._executor, self._is_own = executor, is_own
        self._token, self._study = secrets.token_hex(16), _pack(study)

    def count(self) -> int:
        """Return the number of workers to keep busy. An executor does not tell its own."""
        is_local = self._is_own or isinstance(self._executor, ProcessPoolExecutor)
        return count_cores() if is_local else max(16, count_cores())

    def submit(self, cases: list[Case]) -> Any:
        return self._executor.submit(_run_packed, self._token, self._study, _pack(cases))

    def receive(self, future: Any) -> Any:
        """Return the `TimedOutcomes` of a future that is done."""
        return pickle.loads(future.result())

    def recover(self, error: BaseException) -> bool:
        """Return whether the work can go on after a worker has died.

        A process that dies breaks its whole pool, so a new pool takes over. loky's workers do not
        import the main module, so they also start from a notebook or an unguarded script.
        """
        if isinstance(error, BrokenProcessPool):
            import loky

            self.close()
            self._executor, self._is_own = loky.ProcessPoolExecutor(count_cores()), True
            return self._executor.submit(os.getpid).exception() is None
        return not isinstance(error, BrokenExecutor)

    def close(self) -> None:
        """Shut the executor down, unless it is the user's."""
        if self._is_own:
            self._executor.shutdown()


class _ThreadWorkers(_Workers):
    task_seconds = 0.05

    def __init__(self, executor: ThreadPoolExecutor | None, study: Study) -> None:
        self._executor = executor or ThreadPoolExecutor(count_cores(), "acausal")
        self._is_own, self._shared_study, self._stop = executor is None, study, threading.Event()

    def count(self) -> int:
        return count_cores()

    def submit(self, cases: list[Case]) -> Any:
        arguments = self._shared_study, cases, self._stop
        return self._executor.submit(contextvars.Context().run, _run_timed, *arguments)

    def receive(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        self._stop.set()  # Ctrl-C reaches only the main thread
        super().close()


class _DaskWorkers(_Workers):
    def __init__(self, client: Any, study: Study) -> None:
        super().__init__(client, study)
        # As the result of a task it is sent once, and unlike scattered data it outlives a worker.
        self._study = client.submit(bytes, self._study, key=f"study-{self._token}")
        self._count, self._counted_at = 1, -_RECOUNT_SECONDS

    def count(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS:
            self._count = max(1, sum(self._executor.nthreads().values()))
            self._counted_at = time.monotonic()
        return self._count

    def submit(self, cases: list[Case]) -> Any:
        arguments = self._token, self._study, _pack(cases)
        return self._executor.submit(_run_packed, *arguments, pure=False)


def _wrap_executor(executor: Any, study: Study) -> _Workers:
    """Return the workers of the user's executor, or a thread for each core if it is None."""
    if executor is None or isinstance(executor, ThreadPoolExecutor):
        return _ThreadWorkers(executor, study)
    check_executor(executor)
    try:
        return (_DaskWorkers if hasattr(executor, "nthreads") else _Workers)(executor, study)
    except ModelError:
        raise
    except Exception as error:
        raise _explain_executor_error(error) from error


def _can_fork(study: Study) -> bool:
    """Return whether forking is safe: no other thread runs, and no user function has a state."""
    others = [each for each in threading.enumerate() if type(each).__name__ != "TMonitor"]
    is_alone = len(others) == 1 and not multiprocessing.current_process().daemon
    return sys.platform == "linux" and count_cores() > 1 and is_alone and not study.has_calls


def _fork_workers(study: Study) -> _Workers:
    """Fork a process for each core, or use threads if that fails.

    This is for runs so short that their Python part, which holds the GIL, makes threads useless.
    """
    executor = ProcessPoolExecutor(count_cores(), multiprocessing.get_context("fork"))
    try:
        workers = _Workers(executor, study, is_own=True)
        with warnings.catch_warnings():  # Python warns of the threads of BLAS, which are fork-safe
            warnings.simplefilter("ignore", DeprecationWarning)
            executor.submit(os.getpid).result()
    except (ModelError, OSError, BrokenExecutor):
        executor.shutdown()
        return _ThreadWorkers(None, study)
    workers.task_seconds = _ThreadWorkers.task_seconds
    return workers


def _is_worker_death(error: BaseException) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def check_executor(executor: Any) -> None:
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise ModelError(
            "executor= takes an executor of concurrent.futures, such as ThreadPoolExecutor(4), or "
            f"a dask.distributed.Client, not {executor!r}."
        )


def _explain_executor_error(error: BaseException) -> ModelError:
    return ModelError(
        f"The executor cannot do the runs: {error!r}. It must be open, and its workers must be "
        "able to import acausal and the modules of any ac.external function. A script that starts "
        "processes needs `if __name__ == '__main__':`."
    )


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that also sends the external functions of a script, and C functions by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Function) and value.__module__ in ("__main__", "__mp_main__"):
            return type(value), (value.callee.function, value.callee.partials)
        if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            library = (value._objects or {}).get("0")
            if isinstance(library, ctypes.CDLL):
                signature = value.argtypes, value.restype
                return _load_c_function, (library._name, value.__name__, *signature)
        return super().reducer_override(value)


def _load_c_function(library: str, name: str, argtypes: Any, restype: Any) -> Any:
    function = ctypes.CDLL(library)[name]
    function.argtypes, function.restype = argtypes, restype
    return function


def _pack(value: object) -> bytes:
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


def _run_timed(
    study: Study, cases: list[Case], stop: threading.Event | None = None
) -> TimedOutcomes:
    stop_request.set(stop)
    began = time.perf_counter()
    outcomes = [study.run(case) for case in cases if not (stop and stop.is_set())]
    return outcomes, time.perf_counter() - began


@functools.lru_cache(2)
def _load_study(token: str, packed: bytes) -> Any:
    """Unpickle a study once in each worker. The token keeps equal studies from sharing state."""
    return pickle.loads(packed)


def _run_packed(token: str, study: bytes, cases: bytes) -> bytes:
    """Do some runs in a worker process."""
    outcomes, seconds = _run_timed(_load_study(token, study), pickle.loads(cases))
    for outcome in outcomes:
        if (error := outcome.error) is not None:
            try:
                pickle.loads(_pack(error))
            except Exception:  # the error of a user's function need not pickle
                outcome.error = SimulationError(f"{type(error).__name__}: {error}")
    return _pack((outcomes, seconds))


def run_all(study: Study, cases: Sequence[Case], executor: Any, keep: Keep) -> None:
    """Do the runs, and call `keep` once for each, in this thread and in any order."""
    done, seconds = 0, math.inf
    if executor is None and len(cases) >= _MIN_FORKED_RUNS and _can_fork(study):
        # The second run shows how long a run takes, since the first has more to set up.
        while done == 0 or (done == 1 and seconds <= 20 * _SHORT_RUN_SECONDS):
            began = time.perf_counter()
            keep(done, study.run(cases[done]))
            done, seconds = done + 1, time.perf_counter() - began
    is_short = seconds < _SHORT_RUN_SECONDS
    with contextlib.ExitStack() as stack:
        workers = _fork_workers(study) if is_short else _wrap_executor(executor, study)
        stack.callback(workers.close)
        dispatcher = _Dispatcher(workers, study, cases, done)
        stack.callback(dispatcher.cancel)
        outcomes: Any = dispatcher.gather()
        if is_interactive() if study.progress is None else study.progress:
            from tqdm import tqdm

            style: dict[str, Any] = {"leave": False, "delay": 0 if study.progress else 1}
            bar = tqdm(outcomes, study.names.title, len(cases), initial=done, unit="run", **style)
            outcomes = stack.enter_context(bar)
        for run, outcome in outcomes:
            keep(run, outcome)


class _Dispatcher:
    """Submits tasks of several runs each, sized so that a task takes `task_seconds`."""

    def __init__(self, workers: _Workers, study: Study, cases: Sequence[Case], first: int) -> None:
        self._workers, self._cases = workers, cases
        self._next, self._task_size, self._has_results = first, 1, first > 0
        run_bytes = 8 * len(study.outputs) * (1 if study.t is None else len(study.t))
        self._max_task_size = max(1, _MAX_TASK_BYTES // run_bytes)
        self._pending: dict[Any, range] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._suspects: collections.deque[int] = collections.deque()
        """The runs that were lost with a worker. Each is repeated alone, to find the cause."""
        self._is_alone = False
        self._death: BaseException | None = None
        self._fatal: BaseException | None = None
        """The error after which the executor can do no more runs."""

    def gather(self) -> Iterator[tuple[int, RunOutcome]]:
        while self._fill_queue():
            with contextlib.suppress(queue.Empty):
                yield from self._receive(self._done.get(timeout=_POLL_SECONDS))
        if (fatal := self._fatal) is not None and not self._has_results:
            raise _explain_executor_error(fatal) from fatal
        error = SimulationError(f"This run was not done, since the executor failed: {fatal!r}")
        for run in [*self._suspects, *range(self._next, len(self._cases))]:
            yield run, RunOutcome(error=error)

    def cancel(self) -> None:
        for future in self._pending:
            with contextlib.suppress(Exception):  # its cluster may be gone
                future.cancel()

    def _fill_queue(self) -> bool:
        """Submit tasks until the workers are busy. Return whether any task is pending."""
        while not (self._fatal or (self._pending and (self._death or self._suspects))):
            if self._death:
                self._fatal = None if self._workers.recover(self._death) else self._death
                self._death = None
            elif not self._submit():
                break
        return bool(self._pending)

    def _submit(self) -> bool:
        runs = range(0)
        try:
            runs = self._choose_runs()
            if runs:
                future = self._workers.submit([self._cases[run] for run in runs])
                self._pending[future] = runs
                future.add_done_callback(self._done.put)
        except ModelError:
            raise
        except Exception as error:
            self._note_failure(runs, error)
            return True
        return bool(runs)

    def _choose_runs(self) -> range:
        if self._is_alone and self._pending:
            return range(0)
        self._is_alone = bool(self._suspects)
        if self._is_alone:
            run = self._suspects.popleft()
            return range(run, run + 1)
        workers, left = self._workers.count(), len(self._cases) - self._next
        if len(self._pending) >= 2 * workers:
            return range(0)
        first = self._next
        self._next += min(self._task_size, self._max_task_size, -(-left // (4 * workers)))
        return range(first, self._next)

    def _receive(self, future: Any) -> Iterator[tuple[int, RunOutcome]]:
        runs = self._pending.pop(future)
        try:
            outcomes, seconds = self._workers.receive(future)
        except Exception as error:
            if self._is_alone and _is_worker_death(error):
                self._death, self._has_results = error, True
                yield runs[0], RunOutcome(error=SimulationError(f"{_DEATH}: {error}"))
            else:
                self._note_failure(runs, error)
            return
        fitting = int(len(runs) * self._workers.task_seconds / (seconds + 1e-9))
        self._task_size, self._has_results = max(1, min(fitting, 4 * self._task_size)), True
        yield from zip(runs, outcomes, strict=True)

    def _note_failure(self, runs: range, error: BaseException) -> None:
        self._suspects.extend(runs)
        if _is_worker_death(error):
            self._death = error
        else:
            self._fatal = self._fatal or error
