"""A black box's outputs for the inputs of any experiment."""

from __future__ import annotations

import numpy as np

from acausal.analysis.identification.records import Record, Scales
from acausal.analysis.identification.regression import Span
from acausal.analysis.identification.signals import Signals
from acausal.analysis.linear.linear_model import LinearModel
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, counted


def simulated(model: LinearModel, signals: Signals, start: Floats | None, noise: Floats) -> Floats:
    """(outputs, samples). Without a `start`, that is fitted, with `noise` where σ is not given."""
    step, n = float(np.median(np.diff(signals.t))), len(model.A)
    u_size = 1 / (step * abs(model.B).max(axis=0)).clip(min=np.finfo(float).tiny)
    y_size = abs(model.C).max(axis=1)
    record = Record(signals, Scales(step, model.u0, u_size, model.y0, y_size))
    A, C = model.A * step, model.C / y_size[:, None]
    B = np.column_stack([model.B * step * u_size, np.zeros(n)])
    x = record.states(A, B, np.zeros(n) if start is None else start)
    y = C @ x.T + (model.D * u_size / y_size[:, None]) @ record.u
    if start is None:
        free = record.responses(A, C, record.drive[:0])[-1]
        sigma = np.where(np.isnan(record.sigma), (noise / y_size)[:, None], record.sigma)
        y += free @ _best_start(free, record.y - y, sigma)
    return floats(model.y0[:, None] + y_size[:, None] * y)


def _best_start(free: Floats, errors: Floats, sigma: Floats) -> Floats:
    is_known, order = ~np.isnan(errors), free.shape[2]
    if is_known.sum() <= order:
        raise DataError(
            f"The initial state of order {order} cannot be estimated from "
            f"{counted(is_known.sum(), 'measured sample')}. Give at_rest=True."
        )
    weights = 1 / sigma[is_known]
    return Span(free[is_known] * weights[:, None]).coefficients(errors[is_known] * weights)
