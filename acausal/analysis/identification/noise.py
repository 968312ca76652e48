"""The Gaussian likelihood of output errors."""

from __future__ import annotations

import math

import numpy as np

from acausal.analysis.identification.records import Record
from acausal.core.arrays import Floats


class Noise:
    """σ is the experiment's, or else one maximum-likelihood value for each output.

    That is at least `least`, so that exact data do not weigh their rounding.
    """

    def __init__(self, records: list[Record], errors: list[Floats], least: float) -> None:
        is_open = np.hstack([each.is_known & np.isnan(each.sigma) for each in records])
        joined, counts = np.hstack(errors), is_open.sum(axis=1)
        variances = np.where(is_open, joined**2, 0).sum(axis=1) / counts.clip(min=1)
        estimates = np.sqrt(variances).clip(min=least)[:, None]
        sigmas = [np.where(np.isnan(each.sigma), estimates, each.sigma) for each in records]
        is_known = np.hstack([each.is_known for each in records])
        sigma = np.hstack(sigmas)[is_known]
        self.weights = [1 / np.where(each > 0, each, np.inf) for each in sigmas]
        self.estimated = int(np.count_nonzero(counts))
        self.squares = float(((joined[is_known] / sigma) ** 2).sum())
        self.deviance = self.squares + float(np.log(math.tau * sigma**2).sum())
        """−2·ln L, in scaled units."""
