"""Hands out the runs in batches, a few at a time, and gathers what comes back."""

from __future__ import annotations

import collections
import contextlib
import math
import queue
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.study import Outcome, Study
from acausal.analysis.runs.workers import Pool, forked_pool, may_fork, pool_for, refusal
from acausal.core.errors import ModelError, SimulationError
from acausal.simulation.model import flat_of
from acausal.simulation.progress import is_interactive

Keep = Callable[[int, Outcome], None]

_LARGEST_BATCH = 4_000_000  # bytes
_FEWEST_FORKED, _SHORT = 200, 0.008  # runs; seconds for one
_POLL = 0.2  # seconds; on Windows, Ctrl-C does not end a wait
_DEATH = "The worker process died during this run, also when it was repeated alone"


def run_all(study: Study, cases: Sequence[Case], executor: Any, keep: Keep) -> None:
    """Calls `keep` once for each run, in this thread and in any order."""
    done, seconds = 0, math.inf
    if executor is None and len(cases) >= _FEWEST_FORKED and may_fork(study):
        done, seconds = _first_runs(study, cases, keep)
    with (
        contextlib.closing(
            forked_pool(study) if seconds < _SHORT else pool_for(executor, study)
        ) as pool,
        _progress(study, len(cases), done) as advance,
        contextlib.closing(_Dispatch(pool, study, cases, done).outcomes()) as outcomes,
    ):
        for run, outcome in outcomes:
            keep(run, outcome)
            advance()


def _first_runs(study: Study, cases: Sequence[Case], keep: Keep) -> tuple[int, float]:
    """How many were made, and how long the last took. The very first has more to set up."""
    seconds = 0.0
    for run in range(2):
        if seconds > 20 * _SHORT:
            return run, seconds
        began = time.perf_counter()
        keep(run, study.run(cases[run]))
        seconds = time.perf_counter() - began
    return 2, seconds


class _Dispatch:
    def __init__(self, pool: Pool, study: Study, cases: Sequence[Case], first: int) -> None:
        self._pool, self._cases = pool, cases
        self._next, self._size, self._has_results = first, 1, first > 0
        run_bytes = 8 * len(study.outputs) * (1 if study.t is None else len(study.t))
        self._largest = max(1, _LARGEST_BATCH // run_bytes)
        self._under_way: dict[Any, range] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._suspects: collections.deque[int] = collections.deque()
        """Runs that were lost with a worker. Each is repeated alone, to find the culprit."""
        self._is_alone = False
        self._loss: BaseException | None = None
        self._end: BaseException | None = None

    def outcomes(self) -> Generator[tuple[int, Outcome], None, None]:
        try:
            while self._hand_out():
                with contextlib.suppress(queue.Empty):
                    yield from self._received(self._done.get(timeout=_POLL))
        finally:
            for future in self._under_way:
                with contextlib.suppress(Exception):  # its cluster may be gone
                    future.cancel()
        if self._end is not None and not self._has_results:
            raise refusal(self._end) from self._end
        error = SimulationError(f"This run was not done, since the executor failed: {self._end!r}")
        for run in [*self._suspects, *range(self._next, len(self._cases))]:
            yield run, Outcome(error=error)

    def _hand_out(self) -> bool:
        """Whether there is something to wait for."""
        while not (self._end or (self._under_way and (self._loss or self._suspects))):
            if self._loss:
                self._end = None if self._pool.recover(self._loss) else self._loss
                self._loss = None
            elif not self._submit():
                break
        return bool(self._under_way)

    def _submit(self) -> bool:
        runs = range(0)
        try:
            runs = self._take()
            if runs:
                future = self._pool.submit([self._cases[run] for run in runs])
                self._under_way[future] = runs
                future.add_done_callback(self._done.put)
        except ModelError:
            raise
        except Exception as error:
            self._set_back(runs, error)
            return True
        return bool(runs)

    def _take(self) -> range:
        if self._is_alone and self._under_way:
            return range(0)
        self._is_alone = bool(self._suspects)
        if self._is_alone:
            run = self._suspects.popleft()
            return range(run, run + 1)
        workers, left = self._pool.workers(), len(self._cases) - self._next
        if len(self._under_way) >= 2 * workers:
            return range(0)
        first = self._next
        self._next += min(self._size, self._largest, -(-left // (4 * workers)))
        return range(first, self._next)

    def _received(self, future: Any) -> Iterator[tuple[int, Outcome]]:
        runs = self._under_way.pop(future)
        try:
            outcomes, seconds = self._pool.result(future)
        except Exception as error:
            if self._is_alone and self._pool.is_loss(error):
                self._loss, self._has_results = error, True
                yield runs[0], Outcome(error=SimulationError(f"{_DEATH}: {error}"))
            else:
                self._set_back(runs, error)
            return
        fitting = int(len(runs) * self._pool.batch_seconds / (seconds + 1e-9))
        self._size, self._has_results = max(1, min(fitting, 4 * self._size)), True
        yield from zip(runs, outcomes, strict=True)

    def _set_back(self, runs: range, error: BaseException) -> None:
        self._suspects.extend(runs)
        if self._pool.is_loss(error):
            self._loss = error
        else:
            self._end = self._end or error


@contextlib.contextmanager
def _progress(study: Study, count: int, done: int) -> Iterator[Callable[[], object]]:
    """Unless asked for, it shows only to a person, and only after a second."""
    if not (is_interactive() if study.progress is None else study.progress):
        yield lambda: None
        return
    from tqdm import tqdm

    title, delay = flat_of(study.model).names.title, 0 if study.progress else 1
    with tqdm(total=count, initial=done, desc=title, unit="run", delay=delay, leave=False) as bar:
        yield bar.update
