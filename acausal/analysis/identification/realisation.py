"""A fitted model as an `ac.LinearModel`: in SI units, about a point of rest."""

from __future__ import annotations

import numpy as np

from acausal.analysis.identification.output_error import OutputError
from acausal.analysis.identification.records import Scales
from acausal.analysis.identification.signals import Channels, Signals
from acausal.analysis.linear.linear_model import LinearModel
from acausal.core.arrays import Floats

_DRIFT = 0.3  # a mode that decays by less within a record cannot be told from an integrator


def integrates(A: Floats, duration: float) -> bool:
    return bool(abs(np.linalg.eigvals(A)).min() * duration < _DRIFT)


def linear_model(
    fit: OutputError, scales: Scales, channels: Channels, first: Signals
) -> LinearModel:
    """The states are pure numbers. They are about as large as the outputs are against their own
    spread, which suits the solver's tolerances whatever the units."""
    (A, C), B, D = fit.dynamics, fit.solution.B[:, :-1], fit.solution.D[:, :-1]
    if fit.problem.at_rest:
        u0, y = first.u[:, 0], fit.solution.levels[0]
    else:
        u, y = _point_of_rest(fit)
        u0 = scales.u_mean + scales.u_size * u
    size, y_size = np.linalg.norm(C), scales.y_size[:, None]
    return LinearModel(
        A / scales.step,
        B * size / scales.u_size / scales.step,
        C / size * y_size,
        D * y_size / scales.u_size,
        states=[f"x[{k}]" for k in range(len(A))],
        inputs=channels.inputs,
        outputs=channels.outputs,
        x0=np.zeros(len(A)),
        u0=u0,
        y0=scales.y_mean + scales.y_size * y,
        units=channels.units,
        title="a black box",
    )


def _point_of_rest(fit: OutputError) -> tuple[Floats, Floats]:
    """At the mean inputs; or with an integrator, which needs its own, near the mean outputs."""
    (A, C), B, D = fit.dynamics, fit.solution.B, fit.solution.D
    may_move = integrates(A, fit.problem.duration)
    u_size = may_move * np.linalg.norm(C) ** -1
    found = np.linalg.lstsq(np.hstack([A, B[:, :-1] * u_size]), -B[:, -1], rcond=1e-15)[0]
    x, u = found[: len(A)], found[len(A) :] * u_size
    return u, C @ x + D @ np.append(u, 1)
