"""An elastic rod and a beam, given as matrices and joined to lumped parts."""

import pickle
import re

import numpy as np
import pytest
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of
from scipy import linalg, optimize, sparse

import acausal as ac


def rod(elements):
    """M and K of linear elements with consistent mass. The rod's mass and stiffness are 1."""
    ends, beside = np.r_[1, np.full(elements - 1, 2), 1], np.ones(elements)
    M = sparse.diags_array([beside, 2 * ends, beside], offsets=[-1, 0, 1], dtype=float)
    K = sparse.diags_array([-beside, ends, -beside], offsets=[-1, 0, 1], dtype=float)
    return M / (6 * elements), K * elements


def hung(elements, force=0, damping=0, **structure):
    """The rod on a wall, with 0.5 kg at its tip."""
    M, K = rod(elements)
    m = ac.System("rod")
    m.rod = tr.FlexibleStructure(M=M, D=damping * K, K=K, dofs_t=[0, -1], **structure)
    m.wall, m.tip, m.push = tr.Fixed(), tr.Mass(m=0.5), tr.Force(f=force)
    m.connect(m.wall.flange, m.rod.flange_t[0])
    m.connect(m.rod.flange_t[1], m.tip.flange_a, m.push.flange)
    return m


def test_a_rod_with_a_mass_at_its_tip_rings_at_the_frequencies_of_the_continuum():
    roots = [
        optimize.brentq(lambda x: 0.5 * x * np.tan(x) - 1, k * np.pi, k * np.pi + 1.57)
        for k in range(4)
    ]
    result = ac.simulate(hung(100, force=1), 200, times=8001, outputs=["tip.s"], rtol=1e-5)
    swing = (result["tip.s"] - 1) * np.blackman(8001)
    spectrum, omega = abs(np.fft.rfft(swing, 2**20)), 2 * np.pi * np.fft.rfftfreq(2**20, 0.025)
    bands = [(k * np.pi < omega) & (omega < (k + 0.5) * np.pi) for k in range(4)]
    errors = np.array([omega[band][spectrum[band].argmax()] for band in bands]) / roots - 1
    # Linear elements with consistent mass are too high by (k·h)²/24.
    np.testing.assert_allclose(errors, (np.array(roots) / 100) ** 2 / 24, atol=1.2e-4)


def response(M, D, K, load, start, t):
    """Displacements, by the matrix exponential."""
    size, inverse = len(M), np.linalg.inv(M)
    A = np.block([[0 * M, np.eye(size)], [-inverse @ K, -inverse @ D]])
    rest, step = np.linalg.solve(K, load), linalg.expm(A * t[1])
    states = [np.r_[start - rest, np.zeros(size)]]
    for _ in t[1:]:
        states.append(step @ states[-1])
    return rest[:, None] + np.array(states).T[:size]


@both_solvers
def test_every_node_of_a_damped_rod_follows_the_matrix_exponential(solver):
    shape = np.linspace(0, 1, 13) ** 2
    m = hung(12, force=2, damping=0.01, initial={"s": [None, *shape[1:]]})
    result = ac.simulate(pickle.loads(pickle.dumps(m)), 8, times=501, solver=solver, rtol=1e-8)
    M, K = (each.toarray()[1:, 1:] for each in rod(12))
    M[-1, -1] += 0.5
    expected = response(M, 0.01 * K, K, 2 * np.eye(12)[-1], shape[1:], result.t)
    assert_follows(result["rod.s"][1:], expected, 1e-6)


def test_a_steady_start_stretches_the_rod_evenly():
    result = ac.simulate(hung(10, force=2, damping=0.01), 1, initial="steady")
    assert_follows(result["rod.s"], np.linspace(0, 2, 11)[:, None])
    assert_follows(result["wall.flange.f"], 2)
    assert_follows(result["rod.energy"], 2)


def test_a_dense_beam_takes_a_force_and_a_moment():
    """One Euler-Bernoulli element, clamped, with a gyroscopic term."""
    M, K = np.array([[156, -22], [-22, 4]]) / 420, np.array([[12, -6], [-6, 4]])
    D = np.array([[0.1, 0.05], [-0.05, 0]])
    m = ac.System("beam")
    m.beam = rot.FlexibleStructure(M=M.tolist(), D=D, K=K, dofs_t=[0], dofs_r=[1])
    m.force, m.moment, m.disc = tr.Force(f=1), rot.Torque(tau=-2), rot.Inertia(J=0.1)
    m.connect(m.force.flange, m.beam.flange_t[0])
    m.connect(m.moment.flange, m.disc.flange_a, m.beam.flange_r[0])
    result = ac.simulate(m, 5, rtol=1e-8)
    expected = response(M + np.diag([0, 0.1]), D, K, [1, -2], np.zeros(2), result.t)
    assert_follows([result["force.s"], result["disc.phi"]], expected)
    assert_follows(result["beam.loss_power"], 0.1 * result["beam.v[0]"] ** 2)


def test_a_degree_of_freedom_may_have_no_mass():
    K = [[4, -2], [-2, 2]]
    part = tr.FlexibleStructure(M=np.diag([0, 1]), K=K, initial={"s[1]": 1})
    result = ac.simulate(part, 5)
    assert_follows(result["s"], np.outer([0.5, 1], np.cos(result.t)))


def test_a_finer_rod_needs_no_more_templates_or_steps():
    def cost(elements):
        model = ac.compile(hung(elements, force=ac.sin(ac.time), damping=0.01))
        templates = re.findall(r"(\d+) (?:equation templates|native loops)", model.summary())
        return templates, ac.simulate(model, 5, outputs=["tip.s"]).stats.steps

    (few, steps), (many, more_steps) = cost(60), cost(600)
    assert few == many and len(few) == 2
    assert more_steps < 1.3 * steps


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"K": np.eye(3)}, ["one size", "'K': 3"]),
        ({"M": [1, 2]}, ["M of", "square"]),
        ({"M": "heavy"}, ["M of", "numbers"]),
        ({"K": [[1, 1], [0, 1]]}, ["K of", "symmetric"]),
        ({"D": [[np.nan, 0], [0, 1]]}, ["D of", "finite"]),
        ({"M": np.diag([1, -1])}, ["negative", "row 1"]),
        ({"M": np.diag([1, 0]), "K": np.diag([1, 0])}, ["Row 1", "zero"]),
        ({"dofs_t": [2]}, ["dofs_t", "0 to 1"]),
        ({"dofs_r": [0.5]}, ["dofs_r", "row numbers"]),
        ({"dofs_t": [1], "dofs_r": [-1]}, ["distance or an angle"]),
    ],
)
def test_bad_matrices_are_explained(change, words):
    values = {"M": np.eye(2), "K": np.eye(2)} | change
    assert_names(message_of(lambda: tr.FlexibleStructure(**values)), *words)
