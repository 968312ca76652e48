"""Handing out the runs of a study to workers, a few at a time, and gathering the outcomes."""

from __future__ import annotations

import collections
import contextlib
import math
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.study import RunOutcome, Study
from acausal.analysis.runs.workers import (
    Workers,
    can_fork,
    explain_executor_error,
    fork_workers,
    is_worker_death,
    wrap_executor,
)
from acausal.core.errors import ModelError, SimulationError
from acausal.simulation.progress import is_interactive

Keep = Callable[[int, RunOutcome], None]

_MAX_TASK_BYTES = 4_000_000
_MIN_FORKED_RUNS, _SHORT_RUN_SECONDS = 200, 0.008
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait
_DEATH = "The worker process died during this run, also when it was repeated alone"


def run_all(study: Study, cases: Sequence[Case], executor: Any, keep: Keep) -> None:
    """Do the runs, and call `keep` once for each, in this thread and in any order."""
    done, seconds = 0, math.inf
    if executor is None and len(cases) >= _MIN_FORKED_RUNS and can_fork(study):
        # The second run shows how long a run takes, since the first has more to set up.
        while done == 0 or (done == 1 and seconds <= 20 * _SHORT_RUN_SECONDS):
            began = time.perf_counter()
            keep(done, study.run(cases[done]))
            done, seconds = done + 1, time.perf_counter() - began
    is_short = seconds < _SHORT_RUN_SECONDS
    with contextlib.ExitStack() as stack:
        workers = fork_workers(study) if is_short else wrap_executor(executor, study)
        stack.callback(workers.close)
        bar = None
        if is_interactive() if study.progress is None else study.progress:
            from tqdm import tqdm

            style: dict[str, Any] = {"desc": study.names.title, "unit": "run", "leave": False}
            bar = tqdm(total=len(cases), initial=done, delay=0 if study.progress else 1, **style)
            stack.callback(bar.close)
        dispatcher = _Dispatcher(workers, study, cases, done)
        stack.callback(dispatcher.cancel)
        for run, outcome in dispatcher.gather():
            keep(run, outcome)
            if bar is not None:
                bar.update()


class _Dispatcher:
    """Submits tasks of several runs each, sized so that a task takes `task_seconds`."""

    def __init__(self, workers: Workers, study: Study, cases: Sequence[Case], first: int) -> None:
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
            raise explain_executor_error(fatal) from fatal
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
            if self._is_alone and is_worker_death(error):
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
        if is_worker_death(error):
            self._death = error
        else:
            self._fatal = self._fatal or error
