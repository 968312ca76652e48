"""Mistakes get an error that names the part and the remedy."""

import math

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"r": 1}, ["Did you mean 'R'"]),
        ({"R": 1, "alfa": 0}, ["Did you mean 'alpha'"]),
        ({"R": math.nan}, ["NaN"]),
        ({"R": -1}, ["below the minimum of 0 ohm"]),
        ({"R": "1 mH"}, ["mH", "ohm"]),
        ({"R": "1,5 ohm"}, ["not a number"]),
        ({"R": "1 fnord"}, ["fnord"]),
        ({"R": [1, 2]}, ["not a number"]),
        ({"R": 1, "v": 3}, ["initial="]),
    ],
)
def test_a_bad_keyword_names_the_part(values, words):
    m = ac.System()
    with pytest.raises(ac.ModelError) as caught:
        m.winding = el.Resistor(**values)
    assert_names(str(caught.value), "winding (Resistor)", "test_errors.py", *words)


def test_a_bad_assignment_names_the_part():
    m = workloads.motor()
    with pytest.raises(ac.ModelError, match=r"(?s)Did you mean 'R'.*m\.winding\.r = "):
        m.winding.r = 0.6
    with pytest.raises(ac.ModelError, match="Did you mean 'winding'"):
        m.windng.R = 0.6
    with pytest.raises(ac.ModelError, match="Did you mean 'flange_"):
        m.connect(m.rotor.flange, m.gear.flange_a)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"parameters": {"windng.R": 1}}, ["Did you mean 'winding.R'"]),
        ({"parameters": {"winding.R": -1}}, ["winding.R", "minimum"]),
        ({"parameters": {"winding.R": math.nan}}, ["winding.R", "NaN"]),
        ({"parameters": {"coil.L": "1 mF"}}, ["coil.L", "mF"]),
        ({"parameters": {"coil.i": 1}}, ["coil.i", "initial="]),
        ({"inputs": {"winding.R": 1}}, ["winding.R", "parameters="]),
        ({"inputs": {"supply.v": math.sin}}, ["supply.v", "ac.time"]),
        ({"initial": {"rotor.ww": 1}}, ["Did you mean 'rotor.w'"]),
        ({"initial": {"rotor.w": "50 Hz"}}, ["rotor.w", "2π"]),
        ({"initial": {"rotor.w": math.inf}}, ["rotor.w", "finite"]),
        ({"outputs": ["coper.T"]}, ["Did you mean 'copper.T'"]),
        ({"outputs": ["cell[*].T"]}, ["matches"]),
        ({"start": 2}, ["after start"]),
        ({"times": [0, 2]}, ["outside"]),
        ({"times": [1, 0]}, ["rising"]),
        ({"rtol": 0}, ["rtol"]),
        ({"solver": "euler"}, ["euler", "bdf"]),
    ],
)
def test_a_bad_option_of_a_run(options, words):
    assert_names(message_of(lambda: ac.simulate(workloads.motor(), 1, **options)), *words)


def test_a_misspelt_path_in_a_result():
    result = ac.simulate(workloads.motor(), 1)
    assert_names(message_of(lambda: result["rotor.W"]), "Did you mean 'rotor.w'")


def test_hertz_and_radians_per_second_do_not_mix():
    assert_names(message_of(lambda: rot.Speed(w="50 Hz")), "2π")
    assert_names(message_of(lambda: blocks.Sine(f="314 rad/s")), "2π")


def test_a_missing_value():
    assert_names(message_of(lambda: ac.compile(rc(R=None))), "r.R", "Resistor", "no value")
    assert_names(message_of(lambda: ac.compile(rc(v=None))), "source.v", "no value")


def test_a_derived_value_out_of_range():
    m = rc()
    m.r.R = 1 - m.c.C * ac.quantity("1 ohm/F")
    assert_names(message_of(lambda: ac.simulate(m, 1, parameters={"c.C": 2})), "r.R", "minimum")


def test_mismatched_ports():
    m = system(r=el.Resistor(R=1), block=th.HeatCapacitor(C=1))
    message = message_of(lambda: m.connect(m.r.p, m.block.port))
    assert_names(message, "r.p (Pin)", "block.port (HeatPort)", "test_errors.py")


def test_a_connected_part_that_nothing_holds():
    m = rc()
    m.connect(m.c.p, el.Resistor(R=1).p)
    assert_names(message_of(lambda: ac.compile(m)), "Resistor", "no attribute holds")


def test_one_part_under_two_names():
    assert_names(message_of(lambda: ac.compile(system(r=[el.Resistor(R=1)] * 2))), "r[0]", "r[1]")


class Lawless(el.OnePort):
    def equations(self):
        yield from super().equations()


class Overruled(el.OnePort):
    def equations(self):
        yield from super().equations()
        yield self.v == 2
        yield self.i == 3


@pytest.mark.parametrize(("kind", "words"), [(Lawless, "1 too few"), (Overruled, "1 too many")])
def test_an_unbalanced_part(kind, words):
    m = rc()
    m.odd = kind()
    m.connect(m.odd.p, m.c.p)
    m.connect(m.odd.n, m.c.n)
    assert_names(
        message_of(lambda: ac.compile(m)), f"odd ({kind.__name__})", words, "test_errors.py"
    )


def test_voltage_sources_in_parallel():
    m = circuit(a=(el.VoltageSource(v=1), 1, 0), b=(el.VoltageSource(v=2), 1, 0))
    assert_names(
        message_of(lambda: ac.compile(m)),
        "a (VoltageSource)",
        "b (VoltageSource)",
        "loop",
        "helpers.py:",
    )


def test_current_sources_in_series():
    m = circuit(a=(el.CurrentSource(i=1), 0, 1), b=(el.CurrentSource(i=2), 1, 0))
    assert_names(message_of(lambda: ac.compile(m)), "a (Current", "b (Current", "nowhere to go")


def test_a_zero_that_shorts_a_source():
    model = ac.compile(circuit(a=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(R=1), 1, 0)))
    assert_names(
        message_of(lambda: ac.simulate(model, 1, parameters={"r.R": 0})), "r.R = 0", "loop"
    )


@pytest.mark.parametrize(
    "equations",
    [
        lambda s: [s.a * s.b == 1, 2 * s.a * s.b == 2],
        lambda s: [0.1 * s.a + s.b == 1, 0.3 * s.a + 3 * s.b == 3],
    ],
)
def test_equations_that_say_the_same(equations):
    message = message_of(lambda: ac.simulate(system(part=dae(equations, a=1, b=1)), 1))
    assert_names(message, "singular", "part (Equations)", "test_errors.py")


@pytest.mark.parametrize(
    ("equations", "words"),
    [
        (lambda s: der(s.x) == (1 if s.x > 0 else 2), ["ac.where"]),
        (lambda s: der(s.x) == math.sin(s.x), ["ac.sin"]),
        (lambda s: [1 == 2], ["False", "ac.where"]),
        (lambda s: [der(s.x) - 1], ["no equation"]),
    ],
)
def test_python_where_an_expression_is_needed(equations, words):
    assert_names(message_of(lambda: ac.compile(system(part=dae(equations, x=0)))), "part", *words)


def test_a_solution_that_blows_up():
    def equations(s):
        yield der(s.calm) == -s.calm
        yield der(s.wild) == s.wild**2

    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(system(tank=dae(equations, calm=1, wild=1)), 2)
    error = caught.value
    assert error.time == pytest.approx(1, abs=1e-3)
    assert_names(str(error), "t = 0.9999", "tank.wild", "blows up")
    assert "calm" not in str(error)
    assert np.isin(np.linspace(0, 2, 501)[:250], error.result.t).all()
    assert error.result.t[-1] <= error.time
    assert_follows(error.result["tank.wild"][:200], 1 / (1 - error.result.t[:200]), 1e-4)


def test_a_solution_that_overflows():
    with pytest.raises(ac.SimulationError, match=r"\bx = ") as caught:
        ac.simulate(dae(lambda s: der(s.x) == s.x, x=1), 1000)
    assert np.isfinite(caught.value.result["x"]).all()
    assert 600 < caught.value.time < 710


def test_an_equation_that_becomes_nan():
    def equations(s):
        yield der(s.level) == -1
        yield s.outflow == ac.sqrt(s.level)

    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(dae(equations, level=1, outflow=None), 2)
    assert_names(str(caught.value), "t = 1 s", "s.outflow == ac.sqrt(s.level)", "test_errors.py")


def test_a_blow_up_of_a_variable_with_a_unit():
    part = dae(
        lambda s: der(s.x) == s.x / s.tau, x=ac.Variable("m", start=1), tau=ac.Parameter("s")
    )
    with pytest.raises(ac.SimulationError, match=r"x = \S+ m"):
        ac.simulate(part, 1000, parameters={"tau": 1})


def test_a_formula_of_parameters_that_is_nan():
    model = ac.compile(dae(lambda s: s.y == ac.sqrt(s.k), y=None, k=ac.Parameter(default=1)))
    message = message_of(lambda: ac.simulate(model, 1, parameters={"k": -1}))
    assert_names(message, "NaN", "ac.sqrt(s.k)", "k = -1")


def test_a_block_or_conditions_under_a_misspelt_name():
    m = rc()
    assert_names(message_of(lambda: setattr(m.source, "V", blocks.Step())), "Did you mean 'v'")
    for part in (m, m.c):
        assert_names(message_of(lambda p=part: setattr(p, "intial", {"v": 3})), "mean 'initial'")


def test_a_build_that_would_never_run():
    class Forgetful(ac.Component):
        def __init__(self):
            pass

        def build(self):
            self.ground = el.Ground()

    assert_names(message_of(lambda: ac.compile(system(a=Forgetful()))), "a was never built")
    with pytest.raises(ac.ModelError, match="equations belong in"):
        type("Yields", (ac.Component,), {"build": lambda self: (yield)})


def test_parts_whose_imbalances_cancel_get_a_warning():
    m = circuit(a=(Lawless(), 1, 0), b=(Overruled(), 1, 0))
    with pytest.warns(ac.ModelWarning, match=r"(?s)a \(Lawless\).*b \(Overruled\)"):
        ac.compile(m)


@pytest.mark.parametrize("join", [lambda a, b: (a <= 0) | (b > 0), lambda a, b: (a >= 0) & (b > 0)])
def test_a_strict_side_of_a_requirement_fails_at_its_limit(join):
    declared = {"a": ac.Parameter(default=1), "b": ac.Parameter(default=0)}
    part = dae(lambda s: [s.x == 1, ac.require(join(s.a, s.b), "no b")], x=0, **declared)
    assert "no b" in message_of(lambda: ac.simulate(part, 1))


def test_a_requirement_may_have_an_infinite_limit():
    limit = ac.Parameter(default=float("inf"))
    model = ac.compile(dae(lambda s: [ac.der(s.x) == 1, ac.require(s.x < s.m)], x=0, m=limit))
    assert ac.simulate(model, 1).final["x"] == pytest.approx(1)
    stopped = message_of(lambda: ac.simulate(model, 1, parameters={"m": 0.5}), ac.SimulationError)
    assert "t = 0.5" in stopped
