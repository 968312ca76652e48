"""A linear elastic structure, given by its mass, damping and stiffness matrices."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from acausal.components._shared import rotational as rot
from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative
from scipy import sparse

import acausal as ac

_METRE = ac.quantity("1 m")
_UNITS = {"M": ac.quantity("1 kg"), "D": ac.quantity("1 N*s/m"), "K": ac.quantity("1 N/m")}


class FlexibleStructure(Dissipative):
    """An elastic structure, given by the matrices of a finite-element model.

        M·dv/dt + D·v + K·s = the loads on its flanges,   v = ds/dt

    The matrices are SciPy sparse matrices or arrays, in SI units. The cost grows with the number of
    nonzero entries. `M` and `K` are symmetric. `D` may have a gyroscopic part, which makes no heat.

    `flange_t[k]` moves with the degree of freedom `dofs_t[k]`, and `flange_r[k]` turns with
    `dofs_r[k]`. Both are Python indices. A flange is at 0 while the structure is undeformed, so add
    a `Rod` for an offset. For an angle, read the entries of `s` and `v` as rad and rad/s.
    Deformations must be small. To clamp a point, leave out its row and column or connect a `Fixed`.
    """

    M = ac.Option[Any](doc="mass matrix")
    D = ac.Option[Any](default=None, doc="damping matrix; by default none")
    K = ac.Option[Any](doc="stiffness matrix")
    dofs_t = ac.Option[Any](default=(), doc="the degrees of freedom that get a flange_t")
    dofs_r = ac.Option[Any](default=(), doc="the degrees of freedom that get a flange_r")
    energy = ac.Variable("J", doc="kinetic and elastic energy")

    def build(self) -> None:
        given = {"M": self.M, "K": self.K} | ({} if self.D is None else {"D": self.D})
        self._matrices = {name: _read_matrix(name, value) for name, value in given.items()}
        size = _find_common_size(self._matrices)
        self._dofs = _read_dofs(self.dofs_t, self.dofs_r, size)
        self.s = ac.Variable("m", start=0, shape=size, doc="displacement")
        self.v = ac.Variable("m/s", start=0, shape=size, doc="time derivative of s")
        self.flange_t = [tr.Flange() for _ in self._dofs[0]]
        self.flange_r = [rot.Flange() for _ in self._dofs[1]]

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        s, v = list(self.s), list(self.v)
        loads: list[Any] = [0] * len(s)
        for k, flange in zip(self._dofs[0], self.flange_t, strict=True):
            yield flange.s == s[k]
            loads[k] += flange.f
        for k, shaft in zip(self._dofs[1], self.flange_r, strict=True):
            yield shaft.phi * _METRE == s[k]
            loads[k] += shaft.tau / _METRE
        inertial = self._multiply("M", [ac.der(each) for each in v])
        viscous, elastic = self._multiply("D", v), self._multiply("K", s)
        for k, load in enumerate(loads):
            yield v[k] == ac.der(s[k])
            yield inertial[k] + viscous[k] + elastic[k] == load
        yield self.loss_power == _dot(v, viscous)
        yield self.energy == _dot(v, self._multiply("M", v), 0.5) + _dot(s, elastic, 0.5)
        yield ac.stores(self.energy)

    def _multiply(self, name: str, vector: list[Any]) -> list[Any]:
        if (matrix := self._matrices.get(name)) is None:
            return [0] * len(vector)
        terms = [x * vector[j] for x, j in zip(matrix.data.tolist(), matrix.indices, strict=True)]
        return [_UNITS[name] * sum(terms[a:b]) if a < b else 0 for a, b in pairwise(matrix.indptr)]


def _dot(left: list[Any], right: list[Any], factor: float = 1) -> Any:
    return sum(factor * a * b for a, b in zip(left, right, strict=True))


def _read_matrix(name: str, value: Any) -> Any:
    """Check a matrix, and return a copy in CSR format without stored zeros."""
    where = f"{name} of a FlexibleStructure"
    try:
        entries: Any = value if sparse.issparse(value) else np.array(value)
        matrix = sparse.csr_array(entries, copy=True)
    except (TypeError, ValueError):
        raise ac.ModelError(f"{where} takes a matrix of plain numbers, sparse or dense.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise ac.ModelError(f"{where} must be square, but has the shape {matrix.shape}.")
    if np.iscomplexobj(matrix) or not np.isfinite(matrix.data).all():
        raise ac.ModelError(f"{where} must have real and finite entries.")
    matrix = matrix.astype(float)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if name != "D" and abs(matrix - matrix.T).max() > 1e-8 * abs(matrix).max():
        raise ac.ModelError(f"{where} must be symmetric. If it is one triangle, add the other.")
    if name == "M" and matrix.diagonal().min() < 0:
        raise ac.ModelError(f"{where} has a negative mass in row {matrix.diagonal().argmin()}.")
    return matrix


def _find_common_size(matrices: dict[str, Any]) -> int:
    """Return the size that all matrices share, and check that no row is empty in all of them."""
    sizes: dict[str, int] = {name: matrix.shape[0] for name, matrix in matrices.items()}
    if len(set(sizes.values())) > 1:
        raise ac.ModelError(f"The matrices of a FlexibleStructure need one size, but have {sizes}.")
    if unused := np.flatnonzero(sum(np.diff(m.indptr) for m in matrices.values()) == 0).tolist():
        raise ac.ModelError(
            f"Row {unused[0]} is zero in every matrix of a FlexibleStructure. Leave it out, with "
            "its column."
        )
    return sizes["M"]


def _read_dofs(straight: Any, turning: Any, size: int) -> list[list[int]]:
    """Check `dofs_t` and `dofs_r`, and return both as lists of indices that count from 0."""
    lists = []
    for name, given in {"dofs_t": straight, "dofs_r": turning}.items():
        dofs = np.ravel(given).tolist()
        if not all(type(k) is int and -size <= k < size for k in dofs):
            raise ac.ModelError(
                f"{name} of a FlexibleStructure takes a list of row numbers from 0 to {size - 1}, "
                f"or negative ones from the end, not {given!r}."
            )
        lists.append([k % size for k in dofs])
    if both := set(lists[0]) & set(lists[1]):
        raise ac.ModelError(
            f"The degree of freedom {min(both)} of a FlexibleStructure is in dofs_t and in dofs_r. "
            "It is either a distance or an angle."
        )
    return lists
