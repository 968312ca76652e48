"""First estimates of (A, C), which need no guess.

Steiglitz and McBride's iteration (1965) moves the poles by linear regressions on filtered signals.
It runs in continuous time on orthonormal filters, as vector fitting does (Gustavsen and Semlyen,
1999), so uneven times and poles that are decades apart do it no harm.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from acausal.analysis.identification.dynamics import Dynamics
from acausal.analysis.identification.output_error import Columns, Problem, Solution
from acausal.analysis.identification.regression import Regression, Span
from acausal.analysis.identification.stepping import derivatives_in_steps, stacked
from acausal.core.arrays import Floats, floats

_MOST_ITERATIONS = 12
_SETTLED = 1e-3  # relative change of the errors
_FASTEST = 10.0  # in 1/step
_SPARE_POLES = 4


def first_estimates(problem: Problem) -> Iterator[Dynamics]:
    """From slow, fast and spread poles, and from larger models that are then reduced."""
    slow, fast = min(3 / problem.duration, 0.3), 2.0
    middle = np.sqrt(slow * fast)
    larger = problem._replace(order=problem.order + _SPARE_POLES, undriven=0)
    for form, low, high, damping in (
        (problem, slow, fast, 1.0),
        (problem, slow, middle, 0.3),
        (problem, middle, fast, 0.3),
        (larger, slow, fast, 1.0),
        (larger, middle / 3, fast, 0.1),
    ):
        poles = _spread_poles(form.order, low, high, damping)
        yield _iterated(form, Dynamics.with_poles(poles)).reduced(problem.order)


def _spread_poles(order: int, low: float, high: float, damping: float) -> list[complex]:
    pairs = order // 2 if damping < 1 else 0
    rates = np.geomspace(low, high, 2 * (order - pairs) + 1)[1::2]
    turn = complex(-damping, np.sqrt(1 - damping**2))
    return [*-rates[: order - 2 * pairs], *turn * rates[order - 2 * pairs :]]


def _iterated(problem: Problem, filters: Dynamics) -> _CommonPoles:
    """The best of the iterates, since they need not improve."""
    outputs = [_bridged(record.grid.t, record.y) for record in problem.records]
    best = last = _CommonPoles(problem, filters, outputs)
    for _ in range(_MOST_ITERATIONS):
        new = _CommonPoles(problem, last.moved(), last.outputs)
        best = min(best, new, key=lambda each: each.misfit)
        if abs(new.misfit - last.misfit) < _SETTLED:
            break
        last = new
    return best


def _bridged(t: Floats, rows: Floats) -> Floats:
    known = ~np.isnan(rows)
    return floats([np.interp(t, t[k], row[k]) for row, k in zip(rows, known, strict=True)])


class _CommonPoles:
    """A model in which the outputs share their poles, and each has its own numerators."""

    def __init__(self, problem: Problem, filters: Dynamics, outputs: list[Floats]) -> None:
        self._problem, self._filters = problem, filters.normalised(problem.duration)
        self._columns = Columns(problem, self._filters)
        self.outputs = [each.copy() for each in outputs]
        """With the gaps filled from the model, to be filtered in the next iteration."""
        self._shared, self._own, self._filtered = [], [], []
        for record, rows in zip(problem.records, outputs, strict=True):
            signals = [derivatives_in_steps(record.grid.t, y, "linear") for y in rows]
            responses = record.responses(*self._filters, stacked([*record.drive, *signals]))
            self._shared.append(self._columns.shared(record, responses)[0])
            self._own.append(self._columns.own(responses)[0])
            self._filtered.append(responses[len(record.drive) : -1, 0])
        self._solutions: list[Solution] = []
        self._remainders = [self._regress(row) for row in range(len(outputs[0]))]
        self.misfit = float(np.mean([np.log(_size(each)) for each in self._remainders]))

    def moved(self) -> Dynamics:
        """The part of the errors that the filtered outputs explain is fed back."""
        rows = np.vstack([each / _size(each) for each in self._remainders])
        feedback = Span(rows[:, 1:]).coefficients(rows[:, 0])
        A, C = self._filters
        return Dynamics(A + feedback[:, None] * C, C).as_filters(
            0.01 / self._problem.duration, _FASTEST
        )

    def reduced(self, order: int) -> Dynamics:
        """Keeps the states that carry most of the outputs in these records (Moore, 1981)."""
        A, C = (np.kron(np.eye(len(self._solutions)), each) for each in self._filters)
        if len(A) == order:
            return Dynamics(floats(A), floats(C))
        states = np.vstack([self._states(k) for k in range(len(self.outputs))])
        kept = np.linalg.eigh(np.cov(states.T))[1][:, -order:]
        return Dynamics(kept.T @ A @ kept, C @ kept)

    def _states(self, k: int) -> Floats:
        record, A = self._problem.records[k], self._filters.A
        return np.hstack([record.states(A, each.B, each.starts[k]) for each in self._solutions])

    def _regress(self, row: int) -> Floats:
        """What the inputs leave of this output, and of its filtered copies."""
        records = self._problem.records

        def known(values: list[Floats]) -> list[Floats]:
            return [each[r.is_known[row]] for r, each in zip(records, values, strict=True)]

        regression = Regression(known(self._shared), known(self._own))
        y = [record.y[row] for record in records]
        shared, own = regression.coefficients(known(y))
        self._solutions.append(self._columns.solution(shared, own))
        for k, record in enumerate(records):
            model = self._shared[k] @ shared + self._own[k] @ own[k]
            self.outputs[k][row] = model + _bridged(record.grid.t, (y[k] - model)[None])[0]
        both = [np.column_stack([a, b[row]]) for a, b in zip(y, self._filtered, strict=True)]
        return regression.remainder(known(both))


def _size(remainder: Floats) -> float:
    return max(float(np.sqrt(np.mean(remainder[:, 0] ** 2))), 1e-9)
