"""Which directions among the unknowns the data see."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, Mask, floats


def has_effects(slopes: Floats, peaks: Floats, sizes: Floats) -> Mask:
    """Whether each column is more than rounding, against the peak of each sample's output."""
    return np.asarray((abs(slopes) / peaks[:, None]).max(axis=0) * sizes > 1e-12)


class Directions:
    """The singular values of the weighted slopes, with each column scaled to the length 1."""

    def __init__(self, slopes: Floats, has_effect: Mask, error: float) -> None:
        lengths, self.has_effect = np.linalg.norm(slopes, axis=0), has_effect
        self.lengths = np.where(self.has_effect, lengths, 1.0)
        scaled = slopes * (self.has_effect / self.lengths)
        scaled = np.pad(scaled, ((0, max(0, len(lengths) - len(scaled))), (0, 0)))
        left, values, right = np.linalg.svd(scaled, full_matrices=False)
        self.rank = rank = int((values > error).sum())
        self.left, self.values = left[: len(slopes), :rank], values[:rank]
        self.seen, self.unseen = right[:rank], right[rank:]

    @property
    def square(self) -> Floats:
        """The slopes are `left` times this."""
        return floats(self.values[:, None] * self.seen * self.lengths)

    @property
    def inverse(self) -> Floats:
        """Of `square`, within the directions that are seen."""
        return floats(self.seen.T / self.values / self.lengths[:, None])
