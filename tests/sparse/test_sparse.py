"""The sparse algorithms, against dense NumPy and SciPy on seeded random matrices."""

import numpy as np
import pytest
import scipy.sparse as sparse
from scipy.sparse.csgraph import structural_rank

from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import SquareSystem, lay_out, solve_linearised
from acausal.runtime.problem import Problem
from acausal.sparse.factors import LU
from acausal.sparse.matching import match
from acausal.sparse.ordering import predict_work_per_entry
from acausal.sparse.rank import find_column_dependence

pytestmark = pytest.mark.quick


def entries(matrix):
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def linear_solver(matrix):
    """A function that solves with new values in the pattern of `matrix`, reusing one LU."""
    rows, columns, values = entries(matrix)
    everything = np.arange(len(matrix))
    problem = Problem(len(matrix), 5, len(matrix), rows.astype(np.int32), columns.astype(np.int32))
    problem.jacobian[:-1] = values
    closure = SquareSystem(lay_out(problem, everything, everything, np.full(len(matrix), -1)))

    def solve(other, right_side):
        problem.jacobian[:-1], problem.residual[:] = other[rows, columns], right_side
        while (outcome := solve_linearised(problem, closure)) == status.NEEDS_MEMORY:
            closure.grow()
        return closure.correction[np.argsort(closure.unknowns)] if outcome == status.OK else None

    return solve, closure.lu


@pytest.mark.parametrize("seed", range(20))
def test_lu_stays_accurate_when_old_pivots_turn_bad(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 120)
    pattern = (rng.random((size, size)) < 3 / size) | (np.eye(size)[rng.permutation(size)] > 0)
    solve, _ = linear_solver(pattern * 1.0)
    for _ in range(5):
        matrix = pattern * rng.normal(size=pattern.shape) * 10 ** rng.uniform(-3, 3, pattern.shape)
        right_side = rng.normal(size=size)
        x = solve(matrix, right_side)
        reach = abs(matrix).max(axis=1) * abs(x).max() + abs(right_side)
        assert (abs(matrix @ x - right_side) < 1e-11 * reach).all()


def test_lu_replaces_a_pivot_that_has_vanished():
    solve, _ = linear_solver(np.array([[2.0, 1], [1, 2]]))
    solve(np.array([[2.0, 1], [1, 2]]), [1, 1])
    np.testing.assert_allclose(solve(np.array([[1e-17, 1], [1, 1e-17]]), [3, 4]), [4, 3])
    assert solve(np.array([[1.0, 2], [2, 4]]), [1, 1]) is None


def test_the_ordering_keeps_the_fill_of_a_mesh_low():
    side = sparse.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(40, 40))
    matrix = sparse.kronsum(side, side).toarray()
    solve, lu = linear_solver(matrix)
    solve(matrix, np.ones(1600))
    assert lu.lower_starts[-1] < 0.4 * 40**3  # in the natural order the band fills: 40³


@pytest.mark.parametrize("seed", range(40))
def test_matching_and_exact_rank(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 25, size=2))
    matrix = rng.choice([-1.0, 1.0, 0.5], shape) * (rng.random(shape) < 0.15)
    rows, columns, values = entries(matrix)
    matched = (match(rows, columns, shape).column_of >= 0).sum()
    assert matched == structural_rank(sparse.csr_matrix(matrix))
    dependence, rank = (
        find_column_dependence(rows, columns, values, shape[1]),
        np.linalg.matrix_rank,
    )
    assert (~dependence.redundant).sum() == rank(matrix)
    for column in range(shape[1]):
        without = matrix * (np.arange(shape[1]) != column)
        assert dependence.involved[column] == (rank(without) == rank(matrix))


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_supernodes_solve_a_mesh(is_symmetric):
    rng, path = (
        np.random.default_rng(0),
        sparse.diags_array([1, 1, 1], offsets=[-1, 0, 1], shape=(25, 25), dtype=float),
    )
    pattern = sparse.kron(path, path).toarray() > 0
    pattern[3, 400] = not is_symmetric
    solve, lu = linear_solver(pattern + 9 * np.eye(625))
    for _ in range(3):
        matrix, b = pattern * rng.normal(size=pattern.shape) + 9 * np.eye(625), rng.normal(size=625)
        np.testing.assert_allclose(solve(matrix, b), np.linalg.solve(matrix, b), atol=1e-12)
    assert (lu.has_supernodes, lu.has_mirror, lu.run_length.max() > 8) == (1, is_symmetric, True)


@pytest.mark.parametrize("seed", range(5))
def test_symmetric_values_give_the_same_factors_with_half_the_work(seed):
    rng = np.random.default_rng(seed)
    path = sparse.diags_array([1, 1, 1], offsets=[-1, 0, 1], shape=(7, 7), dtype=float)
    pattern = sparse.kron(sparse.kron(path, path), path).toarray() > 0
    solve, lu = linear_solver(pattern + 9 * np.eye(343))
    took_half = []  # pivoting leaves `magnitude` zero
    for skew, diagonal in [(0, 20), (0, 20), (0.01, 20), (0, -20), (0, 1e-9), (0, 20)]:
        half, sizes = pattern * rng.normal(size=pattern.shape), 10 ** rng.uniform(-0.5, 0.5, 343)
        matrix = half + half.T + skew * half
        np.fill_diagonal(matrix, diagonal)
        matrix, b = matrix * np.outer(sizes, sizes), rng.normal(size=343)
        x = solve(matrix, b)
        assert abs(matrix @ x - b).max() < 1e-11 * abs(matrix).max() * abs(x).max()
        took_half.append(bool(lu.magnitude.any()))
    assert took_half[:2] == [False, True]


def test_the_fill_is_that_of_a_dense_cholesky_factor():
    half = np.random.default_rng(1).random((60, 60))
    half *= half > 0.96
    matrix = half + half.T + 60 * np.eye(60)
    heights = np.count_nonzero(np.linalg.cholesky(matrix), axis=0) - 1
    pattern = sparse.csc_array(matrix)
    expected = heights @ heights / (2 * heights.sum() + 60)
    assert predict_work_per_entry(LU(pattern.indptr, pattern.indices)) == pytest.approx(expected)
