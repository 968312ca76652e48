"""Consistent starts: from poor guesses, at steady states, and from earlier runs."""

import itertools

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from compiler.test_cases import Pendulum
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system
from reference.test_published import robertson
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.special import wrightomega

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick

SATURATION, THERMAL_VOLTAGE = 1e-14, 0.025


class Diode(el.OnePort):
    Is = ac.Parameter("A", default=SATURATION)
    Vt = ac.Parameter("V", default=THERMAL_VOLTAGE)

    def equations(self):
        yield from super().equations()
        yield self.i == self.Is * (ac.exp(self.v / self.Vt) - 1)


def diode_current(v, R, count=1):
    """Through a resistor and equal diodes in series."""
    scale = count * THERMAL_VOLTAGE / R
    exponent = np.log(SATURATION / scale) + (v / R + SATURATION) / scale
    return scale * wrightomega(exponent).real - SATURATION


@pytest.mark.parametrize("v", [0.3, 12, 24, 1e3, 1e5, -0.5])
@pytest.mark.parametrize("count", [1, 2, 30])
@pytest.mark.parametrize("is_diode_first", [False, True])
def test_diodes_need_no_guess(v, count, is_diode_first):
    parts = [(f"d{k}", Diode()) for k in range(count)]
    parts.insert(count if is_diode_first else 0, ("r", el.Resistor(R=1e3)))
    chain = {name: (part, k + 1, (k + 2) % (count + 2)) for k, (name, part) in enumerate(parts)}
    result = ac.simulate(circuit(source=(el.VoltageSource(v=v), 1, 0), **chain), 1)
    assert result["r.i"][0] == pytest.approx(diode_current(v, 1e3, count), rel=1e-6, abs=1e-13)


@pytest.mark.parametrize("i", [1e-9, 1, 1e4])
def test_a_diode_on_a_current_source(i):
    m = circuit(source=(el.CurrentSource(i=i), 0, 1), d=(Diode(), 1, 0))
    assert ac.simulate(m, 1).final["d.v"] == pytest.approx(
        THERMAL_VOLTAGE * np.log1p(i / SATURATION)
    )


def test_a_large_step_on_a_diode():
    supply = el.VoltageSource(v=blocks.Step(height=400, start_time=0.5))
    m = circuit(source=(supply, 1, 0), d=(Diode(), 1, 2), r=(el.Resistor(R=10), 2, 0))
    assert ac.simulate(m, 1).final["r.i"] == pytest.approx(diode_current(400, 10))


def bridge(v, **more):
    return circuit(
        source=(el.VoltageSource(v=v), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        d1=(Diode(), 2, 3),
        d2=(Diode(), 0, 3),
        d3=(Diode(), 4, 2),
        d4=(Diode(), 4, 0),
        c=(el.Capacitor(C=1e-3), 3, 4),
        load=(el.Resistor(R=99), 3, 4),
        **more,
    )


@pytest.mark.parametrize("leakage", [1e6, 1e9])
@pytest.mark.parametrize("amplitude", [10, 325])
def test_a_diode_bridge_on_the_mains(leakage, amplitude):
    def rate(t, v):
        return (diode_current(abs(amplitude * np.sin(100 * np.pi * t)) - v, 1, 2) - v / 99) / 1e-3

    m = bridge(blocks.Sine(amplitude=amplitude, f=50), leak=(el.Resistor(R=leakage), 4, 0))
    result = ac.simulate(m, 0.05)
    expected = solve_ivp(rate, (0, 0.05), [0], t_eval=result.t, rtol=1e-8, max_step=1e-4).y[0]
    assert_follows(result["c.v"], expected, 1e-4)


def test_a_node_that_only_blocking_diodes_hold():
    m = bridge(blocks.Sine(amplitude=10, f=50))
    assert_names(message_of(lambda: ac.simulate(m, 0.05), ac.SimulationError), "(Diode)", "leakage")


@pytest.mark.parametrize("initial", [None, "steady"])
def test_a_diode_bridge_on_a_battery(initial):
    result = ac.simulate(bridge(100), 0.1, initial=initial)
    assert result["r.i"][0] == pytest.approx(diode_current(100, 100 if initial else 1, 2))
    assert result.final["load.i"] == pytest.approx(diode_current(100, 100, 2), rel=1e-5)


HARD_EQUATIONS = {
    "a cycle of Newton's": (lambda x: x**3 - 2 * x + 2, -1.7692923542386314),
    "a dead end": (
        lambda x: x**3 - 3 * x**2 + 0.1 * x - 20,
        brentq(np.poly1d([1, -3, 0.1, -20]), 0, 9),
    ),
    "ripples": (lambda x: x + 5 * ac.sin(x) - 1000, None),
    "flat": (lambda x: ac.atan(x - 1e4) - 1, 1e4 + np.tan(1)),
    "saturated": (lambda x: ac.tanh(x - 50) - 0.5, 50 + np.arctanh(0.5)),
    "undefined near zero": (lambda x: ac.log(x - 500) - 1, 500 + np.e),
    "defined below zero": (lambda x: ac.sqrt(-20 - x) - 3, -29),
    "a pole": (lambda x: 1 / x - 1e-7, 1e7),
    "a steep power": (lambda x: x**25 - 1e-30, 1e-30**0.04),
    "an overflow": (lambda x: ac.sinh(2000 - x) - 1, 2000 - np.arcsinh(1)),
    "a dead band": (lambda x: ac.maximum(x - 7, 0) + ac.minimum(x + 7, 0) - 1, 8),
}


@pytest.mark.parametrize("name", HARD_EQUATIONS)
def test_a_hard_equation_needs_no_guess(name):
    function, root = HARD_EQUATIONS[name]
    x = ac.simulate(dae(lambda s: function(s.x) == 0, x=None), 1)["x"][0]
    assert abs(function(x)) < 1e-9
    assert root is None or x == pytest.approx(root)


def test_blocks_are_solved_in_their_order():
    def equations(s):
        yield s.a**3 + s.a == 1e6 + 100
        yield s.b * ac.log(s.a - 99) + s.b**3 == 8 * ac.sqrt(s.a - 99)
        yield ac.exp(s.c) * s.c == ac.log(s.b - 1.9) ** 2

    final = ac.simulate(dae(equations, a=None, b=None, c=None), 1).final
    assert [final["a"], final["b"]] == pytest.approx([100, 2])
    assert final["c"] * np.exp(final["c"]) == pytest.approx(np.log(0.1) ** 2)


def test_an_equation_without_a_solution():
    message = message_of(lambda: ac.simulate(system(p=dae(lambda s: s.x**2 + 1 == 0, x=3)), 1))
    assert_names(message, "p (Equations)", "s.x**2 + 1 == 0", "test_starts.py", "guess=")


@pytest.mark.parametrize(
    ("condition", "v"),
    [({"der(r.i)": -0.25}, 0.75), ({"der(der(c.v))": 1}, 2), ({"der(r.v)": 0}, 1)],
)
def test_a_condition_on_a_derivative_that_no_equation_has(condition, v):
    result = ac.simulate(rc(), 2, initial=condition)
    assert_follows(result["c.v"], 1 + (v - 1) * np.exp(-result.t))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_capacitors_in_series_share_the_charge_in_any_order(order):
    capacitors = [(f"c{k}", (el.Capacitor(C=2**k), k + 1, (k + 2) % 4)) for k in range(3)]
    m = circuit(source=(el.VoltageSource(v=7), 1, 0), **dict(capacitors[k] for k in order))
    final = ac.simulate(m, 1).final
    assert [final[f"c{k}.v"] for k in range(3)] == pytest.approx([4, 2, 1])
    fixed = ac.simulate(m, 1, initial={"c0.v": 1, "c1.v": 1}).final
    assert fixed["c2.v"] == pytest.approx(5)


def test_inductors_in_parallel_share_the_flux():
    m = circuit(
        source=(el.CurrentSource(i=4), 0, 1), a=(el.Inductor(L=1), 1, 0), b=(el.Inductor(L=3), 1, 0)
    )
    assert ac.simulate(m, 1).final["a.i"] == pytest.approx(3)


def test_two_guesses_for_one_shaft_conserve_momentum():
    a, b = rot.Inertia(J=1, guess={"w": 10}), rot.Inertia(J=3, guess={"w": 2})
    assert ac.simulate(system("a.flange_b b.flange_a", a=a, b=b), 1).final["a.w"] == pytest.approx(
        4
    )


def test_a_start_that_follows_a_parameter():
    def equations(s):
        yield der(s.a) + der(s.b) == 0
        yield s.a == s.b

    b0 = ac.Parameter(default=0)
    model = ac.compile(dae(equations, b0=b0, a=0, b=ac.Variable(start=b0)))
    assert ac.simulate(model, 1, parameters={"b0": 2}).final["a"] == 2


def test_the_motor_starts_steady_with_its_shaft_turning():
    def resistance(T):
        return 0.5 * (1 + 0.0039 * (T - 293.15))

    T = brentq(lambda T: 293.15 + 2 * resistance(T) * (24 / (resistance(T) + 5)) ** 2 - T, 293, 400)
    w = 240 / (resistance(T) + 5)
    result = ac.simulate(workloads.motor(), 100, initial="steady")
    assert_follows(result["copper.T"], T, 1e-8)
    assert_follows(result["load.w"], w, 1e-8)
    assert_follows(result["load.phi"], w * result.t, 1e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_elastic_shaft_against_quadratic_drag(sign):
    def drag(s):
        yield s.flange.tau == ac.quantity("0.01 N*m*s^2") * der(s.flange.phi) * abs(
            der(s.flange.phi)
        )

    m = system(
        "drive.flange a.flange_a",
        "a.flange_b shaft.flange_a",
        "shaft.flange_b b.flange_a",
        "b.flange_b fan.flange",
        drive=rot.Torque(tau=100 * sign),
        a=rot.Inertia(J=1),
        shaft=rot.Spring(c=1e4),
        b=rot.Inertia(J=2),
        fan=dae(drag, flange=rot.Flange()),
    )
    result = ac.simulate(m, 1, initial="steady")
    assert_follows(result["a.w"], 100 * sign, 1e-7)
    assert_follows(result["shaft.phi_rel"], -0.01 * sign, 1e-5)
    assert abs(result["a.phi"][0]) <= 0.0101


def test_a_steady_start_conserves_heat_in_a_closed_system():
    rng = np.random.default_rng(0)
    capacities, temperatures = 10 ** rng.uniform(-3, 3, 300), rng.uniform(200, 400, 300)
    m = ac.System()
    m.c = [
        th.HeatCapacitor(C=C, initial={"T": T})
        for C, T in zip(capacities, temperatures, strict=True)
    ]
    m.g = [th.ThermalConductor(G=G) for G in 10 ** rng.uniform(-3, 3, 299)]
    for k, link in enumerate(m.g):
        m.connect(m.c[k].port, link.port_a)
        m.connect(m.c[k + 1].port, link.port_b)
    result = ac.simulate(m, 1, initial="steady", times=2)
    assert_follows(result["c[*].der_T"] / 300 + 1, 1, 1e-6)
    assert_follows(result["c[*].port.T"], np.average(temperatures, weights=capacities), 1e-6)
    assert np.ptp(result["c[*].port.T"]) < 1e-9


def test_free_bodies_keep_their_momentum():
    m = system(
        "a.flange_b link.flange_a",
        "link.flange_b b.flange_a",
        a=tr.Mass(m=1, initial={"s": 5, "v": 4}),
        link=tr.Damper(d=1),
        b=tr.Mass(m=3, initial={"s": 7, "v": 0}),
    )
    result = ac.simulate(m, 1, initial="steady")
    assert_follows(result["a.s"], 5 + result.t, 1e-8)
    assert_follows(result["link.s_rel"], 2 - 3, 1e-8)  # b gains a momentum of 3 through d = 1


def test_a_very_slow_state_settles_too():
    m = rc(R=1e9, C=1)
    m.r2, m.c2 = el.Resistor(R=1e-2), el.Capacitor(C=1e-12)
    m.connect(m.c.p, m.r2.p)
    m.connect(m.r2.n, m.c2.p)
    m.connect(m.c2.n, m.ground.p)
    assert ac.simulate(m, 1e-3, initial="steady")["c2.v"][0] == pytest.approx(1)


@pytest.mark.parametrize(("guess", "root"), [(-1.3, -1), (0.1, 0), (0.8, 1)])
def test_a_guess_chooses_the_equilibrium(guess, root):
    part = dae(lambda s: der(s.x) == s.x - s.x**3, x=5)
    assert ac.simulate(part, 1, initial="steady", guess={"x": guess})["x"][0] == pytest.approx(root)


def test_a_pendulum_hangs_in_its_steady_state():
    result = ac.simulate(Pendulum(), 1, initial=[{"x": 0.95}, "steady"])
    assert_follows(result["y"], -1, 1e-8)


def test_entries_of_a_list_are_merged_in_order():
    result = ac.simulate(workloads.motor(), 1, initial=["steady", {"load.w": 0}])
    assert (result["rotor.w"][0], round(result["copper.T"][0])) == (0, 313)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: dae(lambda s: der(s.x) == 1 + s.x**2, x=0), ["der(x)"]),
        (lambda: system("f.flange m.flange_a", f=tr.Force(f=1), m=tr.Mass(m=1)), ["der(m.v) = 1"]),
        (
            lambda: system("q.port c.port", q=th.HeatSource(Q_flow=1), c=th.HeatCapacitor(C=1)),
            ["port.T", "without end"],
        ),
        (
            lambda: circuit(a=(el.VoltageSource(v=1), 1, 0), b=(el.Inductor(L=1), 1, 0)),
            ["p.i", "without end"],
        ),
    ],
)
def test_no_steady_state(build, words):
    assert_names(
        message_of(lambda: ac.simulate(build(), 1, initial="steady")), "steady state", *words
    )


@pytest.mark.parametrize("options", [{}, {"outputs": ["load.w"]}, {"outputs": [], "times": [0.05]}])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_going_on_from_a_result(options, is_compiled):
    m = workloads.motor()
    m.supply.v = 24 + 10 * ac.sin(100 * ac.time)
    m = ac.compile(m) if is_compiled else m
    first = ac.simulate(m, 0.05 if "times" not in options else 1, rtol=1e-9, **options)
    second = ac.simulate(m, 0.1, start=0.05, initial=first, rtol=1e-9)
    whole = ac.simulate(m, 0.1, times=second.t, rtol=1e-9)
    for path in ("coil.i", "load.phi", "rotor.w", "copper.T"):
        assert_follows(second[path], whole[path], 1e-6)


def test_going_on_from_an_instant_with_constraints():
    whole = ac.simulate(Pendulum(), 2, initial={"x": 0, "vx": 7}, rtol=1e-9, times=201)
    for time in (0.33, 0.777):
        rest = ac.simulate(Pendulum(), 2, start=time, initial=whole.at(time), rtol=1e-9)
        assert rest.final["x"] == pytest.approx(whole.final["x"], abs=1e-5)


def test_going_on_in_a_changed_model():
    m = rc()
    first = ac.simulate(m, 1)
    m.c.initial = {"v": 9}
    m.block = th.HeatCapacitor(C=1, initial={"T": 5})
    second = ac.simulate(m, 1, initial=first, parameters={"r.R": 2})
    assert (second["c.v"][0], second["block.T"][0]) == (first.final["c.v"], 5)
    assert_names(message_of(lambda: ac.simulate(Pendulum(), 1, initial=first)), "none of its")


def reaction(s):
    yield [der(s.a) == -s.a * s.b, der(s.b) == -s.a * s.b, der(s.c) == s.a * s.b]


def epidemic(s):
    yield [der(s.a) == -3 * s.a * s.b, der(s.b) == 3 * s.a * s.b - s.b, der(s.c) == s.b]


def growing_capacities(s):
    yield [s.a * der(s.a) == s.c, s.b * der(s.b) == -s.c, s.c == s.b - s.a]


def kloss_motor(s):
    yield [der(s.a) == 2 / (s.b / 0.2 + 0.2 / s.b) - 0.3 * s.a, s.b == 1 - s.a, s.c == 0]


def double_well(s):
    yield [der(s.a) == s.a - s.a**3, der(s.b) == s.c, der(s.c) == -9.81 * ac.sin(s.b) - s.c]


@pytest.mark.parametrize(
    ("equations", "start"),
    [
        (reaction, (2, 1, 0)),
        (epidemic, (0.99, 0.01, 0)),
        (growing_capacities, (600, 100, None)),
        (kloss_motor, (0, None, None)),
        (double_well, (0.5, 1.5, 0)),
    ],
)
def test_the_steady_state_is_the_one_that_a_long_run_reaches(equations, start):
    model = ac.compile(dae(equations, **dict(zip("abc", start, strict=True))))
    steady = ac.simulate(model, 1, initial="steady")["*"][:, 0]
    assert_follows(steady, ac.simulate(model, 1e4, rtol=1e-9).final["*"], 1e-5)


def test_robertsons_kinetics_settle():
    assert ac.simulate(robertson(), 1, initial="steady")["y3"][0] == pytest.approx(1)


def test_an_integrator_that_winds_up_is_not_steady():
    part = dae(lambda s: [der(s.i) == 5 - s.w, der(s.w) == ac.clip(s.i, -2, 2) - s.w], i=0, w=0)
    assert_names(message_of(lambda: ac.simulate(part, 1, initial="steady")), "No steady state")


@pytest.mark.parametrize("order", [1, -1])
def test_a_hard_condition_makes_equal_defaults_give_way_evenly(order):
    capacitors = [("a", (el.Capacitor(C=1), 2, 3)), ("b", (el.Capacitor(C=3), 3, 0))]
    resistor = el.Resistor(R=1, initial={"i": 2})
    m = circuit(
        source=(el.VoltageSource(v=10), 1, 0), r=(resistor, 1, 2), **dict(capacitors[::order])
    )
    result = ac.simulate(m, 1)
    assert [result["a.v"][0], result["b.v"][0]] == pytest.approx([4, 4])


def test_a_balanced_bridge_of_square_root_laws():
    def pipe(k):
        def equations(s):
            yield from el.OnePort.equations(s)
            yield s.i == ac.sign(s.v) * ac.sqrt(abs(s.v) / s.k)

        members = {"k": ac.Parameter(default=k * 1e8), "equations": equations}
        return type("Pipe", (el.OnePort,), members)()

    pipes = zip("abcde", (1, 2, 1, 2, 1), (1, 1, 2, 3, 2), (2, 3, 0, 0, 3), strict=True)
    branches = {name: (pipe(k), p, n) for name, k, p, n in pipes}
    result = ac.simulate(circuit(source=(el.VoltageSource(v=2e5), 1, 0), **branches), 1)
    assert_follows(result["a.i"], np.sqrt(1e-3))


def test_a_ramp_that_ends_is_no_steady_drift():
    limited = blocks.SlewRateLimiter(Rising=2, u=5, y_start=1), blocks.LimIntegrator(out_max=5, u=1)
    for block in limited:
        assert ac.simulate(block, 1, initial="steady")["y"][0] == pytest.approx(5)


def test_a_held_source_has_no_slope():
    m = circuit(
        source=(el.VoltageSource(v=1 + ac.sin(ac.time)), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        c1=(el.Capacitor(C=1), 1, 2),
        c2=(el.Capacitor(C=1), 2, 0),
    )
    result = ac.simulate(m, 1, initial="steady")
    assert (result["c2.v"][0], result["c2.i"][0]) == pytest.approx((1, 0.5))


def test_two_zeros_together_take_a_state_away():
    def equations(s):
        yield (s.a * ac.exp(s.x) + s.b * (2 + s.x**2)) * der(s.x) + s.x == ac.sin(ac.time)

    result = ac.simulate(
        dae(equations, x=0, a=ac.Parameter(default=0), b=ac.Parameter(default=0)), 3
    )
    assert_follows(result["x"], np.sin(result.t))


def test_the_start_of_a_preferred_variable_sets_its_state():
    def equations(s):
        yield s.flux == -1 - 2 * s.i
        yield s.i == der(s.flux)

    result = ac.simulate(dae(equations, i=ac.Variable(start=3, state="prefer"), flux=None), 1)
    assert_follows(result["i"], 3 * np.exp(-result.t / 2))


def test_a_coil_on_a_magnet_starts_without_current():
    def equations(s):
        yield s.flux == ac.tanh(1 + s.i + s.other)
        yield s.other == 0.1 * s.flux
        yield s.i == -der(s.flux)

    part = dae(equations, i=ac.Variable(start=0, state="prefer"), flux=None, other=None)
    assert_follows(ac.simulate(part, 1)["i"], 0, 1e-9)


def test_a_condition_that_only_the_guessed_mode_contradicts():
    values = {"u_s": 3, "u_m": 1, "k": 10, "y_max": 5, "initial": {"der(I.y)": 0}}
    result = ac.simulate(blocks.LimPID(controller_type="PI", **values), 1)
    assert_follows(result["der(I.y)"], 0, 1e-9)
    assert_follows(result["y"], 5)


def test_an_initial_value_can_be_named_among_the_parameters():
    result = ac.simulate(rc(v=0), 1, parameters={"initial(c.v)": "500 mV", "r.R": 2})
    assert_follows(result["c.v"], 0.5 * np.exp(-result.t / 2))


@pytest.mark.parametrize("volume", [lambda s: 1e-3, lambda s: 1e-3 * (1 + s.x**2)])
def test_a_state_without_a_start_does_not_empty_a_chamber(volume):
    def equations(s):
        return [s.p * volume(s) == 84e3 * s.m, ac.der(s.m) == 0, ac.der(s.x) == 1]

    result = ac.simulate(dae(equations, p=5e5, m=ac.Variable(), x=0), 1)
    assert (result["p"][0], result["m"][0]) == pytest.approx((5e5, 500 / 84e3))


def test_a_start_that_chooses_a_root_leaves_the_state_at_zero():
    model = dae(lambda s: [s.y**2 == s.x + 4, ac.der(s.x) == 1], y=-1, x=ac.Variable())
    result = ac.simulate(model, 1)
    assert (result["x"][0], result["y"][0]) == pytest.approx((0, -2))
