"""The dimensional check of equations."""

import inspect
import warnings

import numpy as np
import pint
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_names, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import components, der
from acausal.core.units.dimensions import coherent_dimension, unit_text
from acausal.simulation.flattening import flatten

UNITS = {"x": "m", "v": "m/s", "a": "m/s^2", "V": "m^3", "u": "V", "i": "A", "R": "ohm"}
UNITS |= {"tau": "s", "f": "Hz", "phi": "rad", "p": "N / m**2", "F": "newton", "y": None, "k": None}


def checked(equations):
    declared = {name: ac.Variable(unit) for name, unit in UNITS.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        flatten(system(first=(part := dae(equations, **declared)), second=type(part)()))
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    "equations",
    [
        lambda s: s.u == s.R * s.i + 5,
        lambda s: der(der(s.x)) == s.a - 9.81,
        lambda s: s.v == ac.sqrt(2 * s.a * s.x),
        lambda s: s.x == s.V ** (1 / 3) * ac.cos(s.phi),
        lambda s: s.p * s.x**2 * ac.sign(s.v) == s.F,
        lambda s: s.u == 3 * ac.sin(100 * ac.time) + ac.time,
        lambda s: s.x == s.v * ac.time + s.a * ac.time**2 / 2 + s.x * ac.time,
        lambda s: s.phi == ac.sin(6.28 * s.f * ac.time) * ac.exp(-ac.time / 0.05),
        lambda s: s.i == ac.quantity("1 nA") * ac.exp(s.u / pint.Quantity(26, "mV")),
        lambda s: s.u == ac.where(s.x > 0.5, s.R * s.i, 0) * (s.v < 1),
        lambda s: s.phi == ac.atan2(s.x, s.v * s.tau),
        lambda s: [s.y == s.k * s.x, s.y == s.F],
        lambda s: s.k * s.x**s.y == s.F,
        lambda s: [der(s.y) == -s.y, der(s.k) == s.k**2],
        lambda s: s.x == 0 * s.v + s.x,
    ],
)
def test_right_equations_pass(equations):
    assert checked(equations) == []


@pytest.mark.parametrize(
    "equations",
    [
        lambda s: 3.14 * s.x**2 == s.V,
        lambda s: s.y == ac.exp(s.u / 0.026),
        lambda s: s.u == 1 * s.i,
        lambda s: der(s.x) == -0.5 * s.x,
        lambda s: [s.y == 2 * s.u, s.y == s.i],
        lambda s: ac.vector(s.u, s.u) == 2 * ac.vector(s.i, s.x),
        lambda s: s.x == s.a * ac.time,
    ],
)
def test_a_bare_factor_with_a_unit_warns_once_for_its_line(equations):
    (warning,) = checked(equations)
    assert_names(warning, "first (Equations)", "test_units.py", "ac.quantity")


@pytest.mark.parametrize(
    ("equations", "words"),
    [
        (lambda s: s.u == s.i / s.R, ["`u` is in V", "`i / R` is in A/ohm"]),
        (lambda s: der(s.x) == -s.x, ["`der(x)` is in m/s"]),
        (lambda s: s.y == 2 * (s.x + s.v), ["`x` is in m, but `v` is in m/s"]),
        (lambda s: s.y == ac.sin(s.x), ["argument of sin"]),
        (lambda s: s.y == 2**s.tau, ["exponent"]),
        (lambda s: s.y == ac.where(s.x > s.v, 1, 0), ["m/s"]),
        (lambda s: s.x == ac.where(s.x > 0, s.x, s.v), ["m/s"]),
        (lambda s: s.u == ac.quantity("3 mA"), ["is in A"]),
        (lambda s: [s.y == s.u, s.k == s.i, s.y == s.k], ["in V", "in A"]),
        (lambda s: ac.require(s.x < s.v), ["m/s"]),
    ],
)
def test_wrong_equations_are_refused(equations, words):
    assert_names(
        message_of(lambda: checked(equations)), "first (Equations)", "test_units.py", *words
    )


def test_a_quantity_without_a_unit_takes_the_implied_one():
    def equations(s):
        yield der(s.x) == -s.k * s.x
        yield s.y == s.x * s.k**2

    part = dae(equations, x=ac.Variable("m"), y=None, k=ac.Parameter(default=1))
    assert ac.simulate(part, 1).units["y"] == "m/s^2"
    assert_names(message_of(lambda: ac.simulate(part, 1, parameters={"k": "1 kg"})), "k", "1/s")
    part.k = "1 kg"
    assert_names(message_of(lambda: ac.compile(part)), "k", "1/s")


@pytest.mark.parametrize("unit", ["V", "kg*m^2", "W/(m^2*K^4)", "N*s/m", "1/s", "m^0.5", "F", "1"])
def test_dimensions_are_written_as_pint_reads_them(unit):
    assert pint.Quantity(1, unit_text(coherent_dimension(unit))).m_as(unit) == pytest.approx(1)


SHAPING = {
    "Multisine": {"f": [1, 2]},
    "StateSpace": {"A": -1, "B": 1, "C": 1},
    "TransferFunction": {"b": [1], "a": [1, 2]},
    "FlexibleStructure": {"M": [[1.0]], "K": [[2.0]], "dofs_t": [0]},
}


def library_classes():
    modules = [getattr(components, name) for name in components.__all__]
    classes = [getattr(module, name) for module in modules for name in module.__all__]
    return [cls for cls in classes if inspect.isclass(cls) and issubclass(cls, ac.Component)]


@pytest.mark.parametrize(
    "cls", library_classes(), ids=lambda cls: f"{cls.__module__}.{cls.__name__}"
)
def test_the_library_passes_without_a_warning(cls):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        part = cls(**SHAPING.get(cls.__name__, {}))
        flatten(
            system(part=part, plane=components.planar.World(), space=components.multibody.World())
        )
    assert caught == []


def test_a_block_takes_the_unit_of_the_input_that_it_drives():
    oven = th.TemperatureSource(T=blocks.Step(offset="20 degC", height="10 degC"))
    result = ac.simulate(oven, 1)
    assert (result.final["T"], result.units["T.y"]) == (pytest.approx(303.15), "K")
    assert ac.simulate(oven, 1, parameters={oven.T.height: "9 degF"}).final["T"] == pytest.approx(
        298.15
    )
    assert_names(
        message_of(lambda: ac.compile(rot.Speed(w=blocks.Step(height="50 Hz")))), "w.height", "2π"
    )
    assert_names(
        message_of(lambda: ac.compile(rc(v=blocks.Constant(k="5 kg")))), "source.v.k", "kg"
    )


def test_a_parameter_bound_to_one_of_another_dimension():
    m = rc()
    m.r.R = m.c.C
    assert_names(message_of(lambda: ac.compile(m)), "r.R", "is in F, where ohm is needed")


def test_a_signal_of_another_dimension_warns():
    m = circuit(source=(el.VoltageSource(), 1, 0), r=(el.Resistor(R=1), 1, 0))
    m.probe, m.block = th.TemperatureSensor(), th.HeatCapacitor(C=1)
    m.connect(m.probe.port, m.block.port)
    m.connect(m.probe.y, m.source.v)
    with pytest.warns(ac.ModelWarning, match="source.v: `y` is in K, where V is needed"):
        assert ac.simulate(m, 1).final["r.i"] == pytest.approx(293.15)


class Turning(ac.Component):
    f = ac.Parameter("Hz", default=50)
    w = ac.Parameter("rad/s", default=50)
    part = ac.Option()

    def build(self):
        self.drive = self.part(self)


@pytest.mark.parametrize(
    "part",
    [
        lambda s: rot.Speed(w=s.f),
        lambda s: rot.Speed(w=ac.quantity("50 Hz")),
        lambda s: blocks.Sine(amplitude=1, f=s.w),
        lambda s: blocks.Sine(amplitude=1, f=ac.quantity("3000 rpm")),
    ],
)
def test_a_binding_does_not_take_cycles_for_radians(part):
    assert_names(message_of(lambda: ac.compile(Turning(part=part))), "drive.", "2π")


def test_a_binding_may_convert_cycles():
    model = ac.compile(Turning(part=lambda s: rot.Speed(w=2 * np.pi * s.f)))
    assert ac.simulate(model, 1).final["drive.w"] == pytest.approx(100 * np.pi)
    for option in ("inputs", "parameters"):
        given = {option: {"drive.w": ac.quantity("50 Hz")}}
        with pytest.raises(ac.ModelError, match=r"drive\.w"):
            ac.simulate(model, 1, **given)


@pytest.mark.parametrize(
    "switch",
    [
        lambda u, unit: blocks.OnOffController(u=u, reference=f"20 {unit}", bandwidth=1),
        lambda u, unit: blocks.Hysteresis(u=u, u_low=f"19 {unit}", u_high=f"21 {unit}"),
        lambda u, unit: blocks.Limiter(u=u, u_max=f"20 {unit}", u_min=0),
    ],
)
def test_a_threshold_must_fit_its_signal(switch):
    def room(unit):
        m = system(air=th.HeatCapacitor(C=1))
        m.switch = switch(m.air.T, unit)
        return m

    ac.compile(room("degC"))
    assert_names(message_of(lambda: ac.compile(room("C"))), "switch.", "does not fit")


def test_a_temperature_that_is_bound_to_a_difference_is_warned_of():
    class Thermostat(ac.Component):
        band = ac.Parameter("K", default="1 degC")

        def build(self):
            self.relay = blocks.OnOffController(u=0, reference=0, bandwidth=self.band)

    with pytest.warns(ac.ModelWarning, match=r"relay\.bandwidth is a difference.*274\.15 K"):
        ac.compile(Thermostat())
    ac.compile(Thermostat(band="1 K"))
