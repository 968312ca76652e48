"""Whether a solution holds at its own size.

Tolerances take an undeclared size for 1, so to them any picocoulomb is as good as another.
"""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats
from acausal.runtime.problem import Problem, evaluate

_BALANCED = 1e-6  # a residual against the terms of its row
_VANISHED = 1e-4  # of what a value was when it was first asked about
_TINY = 1e-9  # of its assumed size


class Resolution:
    """Ask it after each further step of Newton's method."""

    def __init__(self) -> None:
        self._floor: Floats | None = None

    def holds(self, problem: Problem) -> bool:
        sizes = abs(problem.z[:-1])
        self._floor = _VANISHED * sizes if self._floor is None else self._floor
        return _is_balanced(problem, sizes + self._floor)

    def holds_at_zero(self, problem: Problem) -> bool:
        """The last resort: what is tiny may be only the rounding of a zero. If so, it is made 0."""
        z, before = problem.z[:-1], problem.z[:-1].copy()
        z[abs(z) < _TINY * problem.scale] = 0
        if self._floor is not None and _is_balanced(problem, abs(z)):
            return True
        z[:] = before
        return False


def _is_balanced(problem: Problem, sizes: Floats) -> bool:
    evaluate(problem)
    return bool(np.all(abs(problem.residual) <= _BALANCED * problem.reach(sizes)))
