"""Finds exact linear dependence among the columns of a sparse matrix.

Every float is a fraction, and so has a residue modulo a prime. Elimination on residues needs no
rounding and no threshold, whatever the scale of the entries. It never misses a dependence. It
reports a false one with a probability of about 1e-9 for each pivot.
"""

from dataclasses import dataclass

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, floats, indices, positions
from acausal.native.routines import entry, routine
from acausal.sparse.direct import OrderedLU
from acausal.sparse.factors import LU
from acausal.sparse.lu import FACTORED, NEEDS_MEMORY, forget_pivots, reach, store_column
from acausal.sparse.pattern import find_distinct_entries

_PRIME = 2147483629  # products fit in 63 bits, and residues are exact in the LU's float arrays
_MIN_EXPONENT = -1130


@dataclass(frozen=True)
class Dependence:
    redundant: Mask  # without these columns, the others are independent
    involved: Mask  # these columns take part in some dependence


def find_column_dependence(
    rows: Indices, columns: Indices, values: Floats, count: int
) -> Dependence:
    """Find which of `count` columns depend on each other. Repeated entries are summed."""
    used, rows = np.unique(rows, return_inverse=True)
    size = max(len(used), count)
    rows, columns, position = find_distinct_entries(rows, columns)
    residues = np.zeros(len(rows), dtype=np.int64)
    np.add.at(residues, position, _compute_residues(values))
    residues %= _PRIME
    ordered = OrderedLU(rows, columns, floats(residues), 1.0 * (residues != 0), size)
    ordered.factor(_factor)
    steps = positions(size, ordered.columns)[:count]
    return Dependence(ordered.lu.inverse_pivots[steps] == 0, ordered.lu.work[steps] != 0)


def _compute_residues(values: Floats) -> Indices:
    fractions, exponents = np.frexp(values)
    distinct, which = np.unique(exponents, return_inverse=True)
    powers = indices([pow(2, int(power) - _MIN_EXPONENT, _PRIME) for power in distinct])
    return indices(np.ldexp(fractions, 53)) % _PRIME * powers[which] % _PRIME


@routine
def _subtract_product(total: float, a: float, b: float) -> float:
    return float((int(total) + (_PRIME - int(a)) * int(b)) % _PRIME)


@routine
def _invert(residue: int) -> int:
    """Return the modular inverse, by Fermat's little theorem."""
    if residue == 1 or residue == _PRIME - 1:
        return residue
    result, exponent = 1, _PRIME - 2
    while exponent:
        if exponent & 1:
            result = result * residue % _PRIME
        residue = residue * residue % _PRIME
        exponent >>= 1
    return result


@entry
def _factor(lu: LU) -> int:
    """Eliminate, and leave a generic null vector in `work`."""
    forget_pivots(lu)
    for j in range(lu.size):
        if not reach(lu, j):
            return NEEDS_MEMORY
        pivot_row = _eliminate_column(lu, j)
        inverse = _invert(int(lu.work[pivot_row])) if pivot_row >= 0 else 0
        store_column(lu, j, pivot_row, 1.0)
        lu.inverse_pivots[j] = inverse
        for k in range(lu.lower_starts[j], lu.lower_starts[j + 1]):
            lu.lower[k] = int(lu.lower[k]) * inverse % _PRIME
    _compute_null_vector(lu)
    return FACTORED


@routine
def _eliminate_column(lu: LU, j: int) -> int:
    """Eliminate column j. Return the pivot row, or -1 if the column has become zero."""
    for k in range(lu.starts[j], lu.starts[j + 1]):
        lu.work[lu.rows[k]] = lu.values[k]
    pivot_row = -1
    for place in range(lu.first_reached, lu.size):
        row = lu.reached[place]
        step, known = lu.step_of_row[row], lu.work[row]
        if known == 0:
            continue
        if step >= 0:
            for k in range(lu.lower_starts[step], lu.lower_starts[step + 1]):
                target = lu.lower_rows[k]
                lu.work[target] = _subtract_product(lu.work[target], lu.lower[k], known)
        elif pivot_row < 0 or abs(row - j) < abs(pivot_row - j):
            pivot_row = row
    return pivot_row


@routine
def _compute_null_vector(lu: LU) -> None:
    weight = 1
    for j in range(lu.size - 1, -1, -1):
        if lu.inverse_pivots[j] == 0:
            weight = weight * 48271 % _PRIME
            lu.work[j] = weight
        else:
            lu.work[j] = int(lu.work[j]) * int(lu.inverse_pivots[j]) % _PRIME
        for k in range(lu.upper_starts[j], lu.upper_starts[j + 1]):
            target = lu.upper_rows[k]
            lu.work[target] = _subtract_product(lu.work[target], lu.upper[k], lu.work[j])
