"""Seeded random linear networks, and their solution by dense linear algebra.

A network is written twice: from library parts, and as a pencil E·x′ = A·x + b·u with two unknowns
for each branch. The reference shares no code with the compiler: Luenberger's shuffle algorithm, in
exact fractions, finds the constraints and the underlying ODE.

    python tests/networks.py 10000    # checks that many
"""

import sys
import warnings
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from acausal.components import electrical as el
from acausal.components import rotational as rot
from scipy.linalg import expm

import acausal as ac

STOP, POINTS = 2.0, 21
VALUES = [0.0, 0.25, 0.5, 0.5, 1.0, 1.0, 1.0, 1.5, 2.0, 2.0, 3.0, 4.0]


@dataclass
class Branch:
    kind: str
    value: float
    p: int
    n: int


def random_network(seed):
    """Even seeds are circuits and odd ones drive trains. Node 0 is the ground."""
    rng = np.random.default_rng(seed)
    kinds = list("RRRCCCLLLVI" if seed % 2 == 0 else "JJJKKKDDSGGTP")
    nodes = int(rng.integers(2, 7))
    pairs = [(node, int(rng.integers(node))) for node in range(1, nodes)]
    pairs += [
        tuple(rng.choice(nodes, 2, replace=rng.random() < 0.2)) for _ in range(rng.integers(1, 7))
    ]
    branches = [Branch(rng.choice(kinds), rng.choice(VALUES), *rng.permutation(p)) for p in pairs]
    branches[rng.integers(len(branches))].kind = rng.choice(list("VI" if seed % 2 == 0 else "TP"))
    ends = [b.p for b in branches] + [b.n for b in branches if b.kind != "J"]
    for branch in branches:
        if branch.kind in "TP" and branch.p and ends.count(branch.n) == 1:
            branch.n = 0  # an unconnected support is the fixed world
        elif branch.kind in "TP" and ends.count(branch.n) == 1:
            branch.p, branch.n = branch.n, 0
    return branches


def drive(t):
    """It starts with five zero derivatives, so rest is a consistent start at any index here."""
    return t**6 / 64


DRIVE = drive(ac.time)


def part_for(branch, signal):
    """A part, its two ports, and the name of the flow into the first."""
    x, u = branch.value, branch.value * signal
    electrical = {
        "R": lambda: el.Resistor(R=x),
        "C": lambda: el.Capacitor(C=x),
        "L": lambda: el.Inductor(L=x),
        "V": lambda: el.VoltageSource(v=u),
        "I": lambda: el.CurrentSource(i=u),
    }
    rotational = {
        "J": lambda: rot.Inertia(J=x),
        "K": lambda: rot.Spring(c=x),
        "D": lambda: rot.Damper(d=x),
        "S": lambda: rot.SpringDamper(c=x, d=0.5),
        "G": lambda: rot.IdealGear(ratio=x or -2),
        "T": lambda: rot.Torque(tau=u),
        "P": lambda: rot.Position(phi=u),
    }
    if branch.kind in electrical:
        return electrical[branch.kind](), ["p", "n"], "p.i"
    ports = {"J": ["flange_a"], "T": ["flange", "support"], "P": ["flange", "support"]}
    ports = ports.get(branch.kind, ["flange_a", "flange_b"])
    return rotational[branch.kind](), ports, f"{ports[0]}.tau"


def build(branches, rng=None, ground=0, signal=DRIVE):
    """The system and the path of each branch's flow. With `rng`, in a shuffled order."""
    shuffled = rng.permutation if rng else np.arange
    m, flows = ac.System("random"), {}
    m.ground = el.Ground() if branches[0].kind in "RCLVI" else rot.Fixed()
    ports = {ground: [m.ground.p if branches[0].kind in "RCLVI" else m.ground.flange]}
    for index in shuffled(len(branches)):
        branch = branches[index]
        part, names, flow = part_for(branch, signal)
        setattr(m, f"b{index}", part)
        flows[index] = f"b{index}.{flow}"
        for name, node in zip(names, (branch.p, branch.n), strict=False):
            ports.setdefault(node, []).append(getattr(part, name))
    pairs = [pair for joined in ports.values() for pair in pairwise(joined)]
    for index in shuffled(len(pairs)):
        m.connect(*pairs[index])
    return m, [flows[index] for index in range(len(branches))]


def pencil(branches):
    """Rows [E | A | b] over the flows, the potentials and, for inertias, speeds."""
    used = sorted({b.p for b in branches} | {b.n for b in branches if b.kind != "J"} | {0})
    count, inertias = len(branches), [k for k, b in enumerate(branches) if b.kind == "J"]
    size = count + len(used) + len(inertias)
    rows = np.zeros((size, 2 * size + 1))
    E, A, source = rows[:, :size], rows[:, size:-1], rows[:, -1]
    node = {name: count + place for place, name in enumerate(used)}
    for k, b in enumerate(branches):
        x, drop = b.value, np.zeros(size)
        drop[node[b.p]] = 1
        if b.kind != "J":
            drop[node[b.n]] += -(x or -2) if b.kind == "G" else -1
        A[count : count + len(used), k] = drop[count : count + len(used)]  # the flows balance
        if b.kind == "J":
            speed = count + len(used) + inertias.index(k)
            E[speed], A[speed, speed], E[k, speed], A[k, k] = drop, 1, x, 1
        elif b.kind in "RLVPG":
            A[k], A[k, k], E[k, k] = drop, -x * (b.kind == "R"), x * (b.kind == "L")
            source[k] = -x * (b.kind in "VP")
        else:
            E[k] = drop * {"C": x, "D": x, "S": 0.5}.get(b.kind, 0)
            A[k] = -x * drop * (b.kind in "KS")
            A[k, k], source[k] = 1, {"I": -x, "T": x}.get(b.kind, 0)
    rows[node[0]] = 0
    A[node[0], node[0]] = 1
    return rows


def solve(branches):
    """The number of states and the flows over time; None if the pencil is singular."""
    given = pencil(branches)
    size, powers = len(given), 7  # the drive and its derivatives are further unknowns
    width = size + powers
    rows = np.full((size, 2 * width), Fraction(0))
    exact = np.frompyfunc(Fraction, 1, 1)(given)
    rows[:, :size], rows[:, width : width + size + 1] = exact[:, :size], exact[:, size:]
    constraints = 0
    while (rank := _reduce(rows, size)) < size:
        constraints += size - rank
        if constraints > size:
            return None
        for row in rows[rank:]:  # 0 = a·x + b·u becomes a·x′ = -b·u′
            row[:size], rates = row[width : width + size], -row[width + size : -1]
            row[width : width + size + 1], row[width + size + 1 :] = Fraction(0), rates
    matrix = np.vstack([rows[:, width:].astype(float), np.eye(powers, width, size + 1)])
    start = np.eye(width)[-1] * 720 * drive(1)
    history = [expm(matrix * t) @ start for t in np.linspace(0, STOP, POINTS)]
    return size - constraints, np.array(history).T[: len(branches)]


def _reduce(rows, columns):
    """Gauss-Jordan elimination on the first columns. Returns their rank."""
    rank = 0
    for column in range(columns):
        for pivot in [k for k in range(rank, len(rows)) if rows[k, column] != 0][:1]:
            rows[[rank, pivot]] = rows[[pivot, rank]]
            rows[rank] /= rows[rank, column]
            for other in [k for k in range(len(rows)) if k != rank and rows[k, column] != 0]:
                rows[other] -= rows[other, column] * rows[rank]
            rank += 1
    return rank


def check(seed, solver="auto"):
    """Raises unless acausal agrees with the reference. Returns what kind of network it was."""
    branches, rng = random_network(seed), np.random.default_rng(seed)
    expected = solve(branches)
    if expected is None:
        return _check_singular(branches)
    states, flows = expected
    grounds = [0, branches[0].p if seed % 2 == 0 else 0]
    for ground, order in zip(grounds, (None, rng), strict=True):
        system, paths = build(branches, order, ground)
        model = ac.compile(system)
        assert len(model.states) == states, (model.states, states)
        _compare(ac.simulate(model, STOP, times=POINTS, rtol=1e-8, solver=solver), paths, flows)
    zeros = {k: b for k, b in enumerate(branches) if b.value == 0 and b.kind in _PARAMETER}
    regular = [Branch(b.kind, 0.75, b.p, b.n) if k in zeros else b for k, b in enumerate(branches)]
    if zeros and solve(regular):
        system, paths = build(regular)
        changes = {f"b{k}.{_PARAMETER[b.kind]}": 0 for k, b in zeros.items()}
        options = {"times": POINTS, "rtol": 1e-8, "parameters": changes}
        _compare(ac.simulate(ac.compile(system), STOP, **options), paths, flows)
    return "regular"


def is_regular(seed):
    """Whether the network has one solution."""
    return solve(random_network(seed)) is not None


def check_order_with_constant_sources(seed):
    """Rest is then no consistent start. Which defaults give way must not depend on the order.

    The network must be regular.
    """
    branches = random_network(seed)

    def run(order):
        system, paths = build(branches, order, signal=1.0)
        return ac.simulate(system, STOP, times=POINTS, rtol=1e-8), paths

    plain, paths = run(None)
    flows = np.array([plain[path] for path in paths])
    _check_balances(branches, flows)
    _compare(*run(np.random.default_rng(seed)), flows)


_PARAMETER = {"R": "R", "C": "C", "L": "L", "J": "J", "K": "c", "D": "d", "S": "c"}


def _compare(result, paths, flows):
    found = np.array([result[path] for path in paths])
    np.testing.assert_allclose(found, flows, rtol=0, atol=1e-5 * max(abs(flows).max(), 0.01))


def _check_singular(branches):
    """An error is due, unless only a reference is missing: then a warning, and balanced flows."""
    system, paths = build(branches)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = ac.simulate(system, STOP, times=POINTS)
        except ac.ModelError:
            return "singular"
    assert any("floating" in str(warning.message) for warning in caught)
    _check_balances(branches, np.array([result[path] for path in paths]))
    return "floating"


def _check_balances(branches, flows):
    rows = pencil(branches)
    count, size = len(branches), len(rows)
    assert abs(rows[count:, size : size + count] @ flows).max() <= 1e-7 * (1 + abs(flows).max())


if __name__ == "__main__":
    warnings.simplefilter("error")
    outcomes = {}
    for number in range(*map(int, sys.argv[1:])):
        try:
            outcome = check(number, ("auto", "radau")[number // 2 % 2])
            if outcome == "regular":
                check_order_with_constant_sources(number)
        except Exception as error:
            outcome = "FAILED"
            print(number, type(error).__name__, " ".join(str(error).split())[:200], flush=True)
        outcomes[outcome] = outcomes.get(outcome, 0) + 1
    print(outcomes)
    sys.exit("FAILED" in outcomes)
