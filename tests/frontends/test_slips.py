"""A beginner's slips get an error that names their real cause, and its remedy works."""

import warnings

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_names, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import assign, der, when

pytestmark = pytest.mark.quick


def refusal(model):
    return message_of(lambda: ac.compile(model))


def define(base=ac.Component, /, **members):
    return type("Part", (base,), members)


def loaded_by(part):
    return circuit(source=(el.VoltageSource(v=1), 1, 0), load=(part, 1, 0))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda s: s.p - s.n, ["It is a port", "p.v, p.i"]),
        (lambda s: 2 * s.n, ["It is a port", "n.v"]),
        (lambda s: np.float64(2) * s.n, ["It is a port"]),
        (lambda s: -s.p, ["It is a port"]),
        (lambda s: s.p > 0, ["It is a port"]),
        (lambda s: ac.sqrt(s.p), ["It is a port"]),
        (lambda s: s.p, ["a whole port"]),
        (lambda s: 2 * blocks.Step(), ["It is a part", "its output (y)"]),
        (lambda s: s.x * ac.Parameter, ["Add parentheses: Parameter()"]),
        (lambda s: s.x ^ 2, ["Write **"]),
        (lambda s: 2 ^ s.x, ["Write **"]),
        (lambda s: 1.5 ^ 2, ["Write **"]),
        (lambda s: ac.vector(s.x, s.x) ^ 2, ["Write **"]),
        (lambda s: s.x // 2, ["ac.floor(a / b)"]),
        (lambda s: round(s.x), ["ac.floor(x + 0.5)"]),
        (lambda s: s.x > s.p.v & s.p.v > 0, ["parentheses around each comparison"]),
        (lambda s: s.x > 0 | s.p.v < 1, ["parentheses around each comparison"]),
        (lambda s: s.x == 1 & s.p.v == 2, ["parentheses around each comparison"]),
        (lambda s: 0 < s.x < 1, ["cannot be chained", "(a < x) & (x < b)"]),
        (lambda s: s.x == s.p.v > 0, ["cannot be chained", "y == (x > 0)"]),
        (lambda s: 1 if (s.x > 0) & (s.p.v > 0) else 0, ["Python cannot decide", "ac.where"]),
        (lambda s: s.x > 0 and s.p.v > 0, ["Python cannot decide", "ac.where"]),
    ],
)
def test_a_slip_in_a_formula(formula, words):
    def equations(self):
        yield self.x == formula(self)

    assert_names(refusal(dae(equations, x=0, p=el.Pin(), n=el.Pin())), *words, "test_slips.py")


@pytest.mark.parametrize(
    "condition", [lambda s: (s.x > 1) & s.x < 2, lambda s: s.x > 1 & (s.x < 2)]
)
def test_one_missing_pair_of_parentheses_is_valid_python_and_gets_a_warning(condition):
    with pytest.warns(ac.ModelWarning, match="parentheses around each comparison"):
        ac.compile(dae(lambda s: der(s.x) == ac.where(condition(s), 1, 2), x=0))


def test_a_number_modulo_a_variable():
    assert ac.simulate(dae(lambda s: [s.x == 4, s.y == 7 % s.x], x=4, y=3), 1).final["y"] == 3


def test_a_port_or_an_output_that_is_connected_to_nothing_inside():
    def build(self):
        self.r = el.Resistor(R=1)
        self.connect(self.p, self.r.p)

    message = refusal(loaded_by(define(p=el.Pin(), n=el.Pin(), build=build)()))
    assert_names(message, "port n is connected to nothing inside", "test_slips.py")
    assert "Add 1" not in message

    def build_block(self):
        self.step = blocks.Step()

    block = define(y=ac.Output(), build=build_block)
    assert_names(refusal(block()), "output y is connected to nothing inside")


class Base(ac.Component):
    x = ac.Variable()

    def equations(self):
        yield self.x == 1


def test_a_subclass_that_loses_the_equations_of_its_base():
    class Omits(Base):
        y = ac.Variable()

        def equations(self):
            yield self.y == 2

    class Drops(Base):
        y = ac.Variable()

        def equations(self):
            super().equations()
            yield self.y == 2

    class Inherits(Omits):
        def equations(self):
            yield from super().equations()

    class Short(Base):
        y = ac.Variable()

        def equations(self):
            yield from super().equations()

    for cls, culprit in [(Omits, "Omits"), (Drops, "Drops"), (Inherits, "Omits")]:
        message = refusal(cls())
        assert_names(message, f"{culprit}.equations", "Base", "yield from super().equations()")
        assert "Add 1" not in message
    assert_names(refusal(Short()), "Add 1 equation")


def test_a_subclass_that_loses_the_build_of_its_base():
    def build(self):
        self.step = blocks.Step()
        self.connect(self.step.y, self.y)

    derived = define(define(y=ac.Output(), build=build), build=lambda self: None)
    assert_names(refusal(derived()), "`super().build()`")


def test_a_misspelt_method():
    class Part(ac.Component):
        x = ac.Variable()

        def equation(self):
            yield self.x == 1

    assert_names(refusal(Part()), "Nothing calls Part.equation.", "Name that method equations")


def test_a_variable_that_only_events_set():
    def sampling(s):
        return [when(ac.sample(0.25), assign(s.y, ac.time)), der(s.x) == s.y]

    for declared in (ac.Output(), ac.Variable()):
        message = refusal(dae(sampling, x=0, y=declared))
        assert_names(message, "Declare y as ac.Discrete")
        assert ("self.y == self.held" in message) == isinstance(declared, ac.Output)
    assert ac.simulate(dae(sampling, x=0, y=ac.Discrete()), 0.6).final["y"] == 0.5
    reset = dae(lambda s: [der(s.x) == s.v, when(s.x > 1, assign(s.x, 0))], x=0, v=0)
    assert_names(refusal(reset), "Add 1 equation")


def test_a_part_that_is_replaced_after_it_was_used():
    wired = rc()
    wired.r = el.Resistor(R=5)
    assert_names(refusal(wired), "r.p", "replaced", "ac.replace(m, 'r', part)", "R=5", "helpers.py")
    joined = system("a.y b.u", a=blocks.Step(), b=blocks.Gain(k=1))
    read = system(a=(step := blocks.Step()), b=blocks.Gain(k=1, u=2 * step.y))
    for m in (joined, read):
        m.a = blocks.Step(height=2)
        assert_names(refusal(m), "a.y", "ac.replace(m, 'a', part)")


def test_a_part_may_be_replaced_before_it_is_used_or_move_to_another_name():
    m = rc(v=2)
    m.r, m.c = m.c, m.r
    assert ac.simulate(m, 1).final["r.v"] == pytest.approx(2 * (1 - np.exp(-1)), rel=1e-4)


def test_a_class_in_the_place_of_a_part():
    m = rc()
    m.extra = el.Ground
    m.connect(m.extra.p, m.c.n)
    assert_names(refusal(m), "`extra = Ground()`", "m.connect(m.extra.p, m.c.n)")
    joined = system("a.y b.u", a=blocks.Step, b=blocks.Gain(k=1))
    read = system(a=blocks.Step, b=blocks.Gain(k=2, u=blocks.Step.y))  # b has a y of its own
    for m in (joined, read):
        assert_names(refusal(m), "`a = Step()`")
    assert_names(refusal(system(b=blocks.Gain(k=2, u=blocks.Step.y))), "y of a class")


@pytest.mark.parametrize("own", [{}, {"v": 0}])
def test_a_class_in_the_place_of_a_port(own):
    part = dae(lambda s: s.pin.v == 1, pin=el.Pin, **own)
    assert_names(refusal(part), "`pin = Pin()`")
    assert_names(message_of(lambda: rc().connect(part.pin, el.Ground().p)), "Pin()")


def room(control):
    m = system(
        "air.port wall.port_a heater.port",
        "wall.port_b outside.port",
        air=th.HeatCapacitor(C=1e3),
        wall=th.ThermalConductor(G=10),
        outside=th.TemperatureSource(T=273),
        heater=th.HeatSource(),
        thermostat=control,
    )
    control.u, m.heater.Q_flow = m.air.T, 500 * control.y
    return m


class Relay(ac.Component):
    u = ac.Input()
    y = ac.Discrete(start=1)

    def equations(self):
        yield when(self.u > 295, assign(self.y, 0))
        yield when(self.u < 292, assign(self.y, 1))


@pytest.mark.parametrize(
    "control", [lambda: blocks.OnOffController(reference=293, bandwidth=1), Relay]
)
def test_a_model_that_cycles_has_no_steady_state(control):
    message = message_of(lambda: ac.simulate(room(control()), 1, initial="steady"))
    assert_names(message, "keeps switching", "thermostat", "ac.trim")


def test_a_cycle_is_found_in_a_nonlinear_model_with_an_energy_meter():
    m = room(blocks.OnOffController(reference=293, bandwidth=1))
    m.meter = dae(lambda s: der(s.E) == s.P**2, E=0, P=ac.Input())
    m.meter.P = m.thermostat.y * m.air.T
    assert_names(message_of(lambda: ac.steady_state(m)), "keeps switching", "thermostat")


def test_a_switch_that_stays_put_is_not_blamed_for_a_missing_steady_state():
    part = dae(lambda s: der(s.x) == ac.where(s.x > -5, 1, 2) + s.x**2, x=0)
    assert "keeps switching" not in message_of(lambda: ac.steady_state(part))


def test_warnings_point_at_the_line_of_the_caller():
    levels = ac.Variants({"plain": el.Resistor(R=1), "lagging": el.Capacitor(C=1)})
    test = ac.Experiment(t=np.arange(3.0), measured={"load.i": np.ones(3)})
    with warnings.catch_warnings(record=True, action="always") as caught:
        ac.compile(dae(lambda s: s.x == 1, x=ac.Variable("mm")))
        count = len(caught)
        ac.validate(loaded_by(levels), [test], {"load.C": 2})
    assert 0 < count < len(caught)
    assert {warning.filename for warning in caught} == {__file__}
