"""Dimensionless groups and time constants."""

from fractions import Fraction

import matplotlib.pyplot as plt
import numpy as np
import pint
import pytest
from acausal.components import blocks, planar
from acausal.components import electrical as el
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_names, circuit, dae, message_of, rc, system
from numpy.testing import assert_allclose
from pytest import approx

import acausal as ac

HALF = Fraction(1, 2)


def oscillator(m=2, k=50, c=3):
    return system(
        "wall.flange spring.flange_a damper.flange_a",
        "spring.flange_b damper.flange_b mass.flange_a",
        wall=tr.Fixed(),
        mass=tr.Mass(m=m, initial={"s": 0.1}),
        spring=tr.Spring(c=k),
        damper=tr.Damper(d=c),
    )


def holding(**parameters):
    """A part whose one equation reads these parameters, whatever their units."""
    reader = ac.external(lambda value: value)

    def equations(self):
        yield self.x == sum(reader(getattr(self, name)) for name in parameters)

    members = {
        name: ac.Parameter(unit, default=value) for name, (value, unit) in parameters.items()
    }
    return dae(equations, x=0, **members)


def test_mass_spring_and_damper_have_one_group_which_is_twice_the_damping_ratio():
    groups = ac.dimensionless_groups(oscillator())
    (group,) = groups
    assert group.exponents == {"damper.d": 1, "mass.m": -HALF, "spring.c": -HALF}
    assert repr(group) == "damper.d/√(mass.m·spring.c) = 0.3"
    assert groups.scales["rate"].value == approx(np.sqrt(50 / 2))
    assert_names(repr(groups), "√(mass.m/spring.c) = 0.2 s")


def test_equal_groups_give_equal_scaled_motion():
    names, motions = ["mass.m", "spring.c", "damper.d", "initial(mass.s)"], []
    model = ac.compile(oscillator())
    for values in ([2, 50, 3, 0.1], [0.004, 1e5, 6, 0.002]):
        changes = dict(zip(names, values, strict=True))
        groups = ac.dimensionless_groups(model, [*names, changes])
        assert float(groups[0]) == approx(0.3)
        result = ac.simulate(model, 20 * groups.scale("s").value, parameters=changes, rtol=1e-9)
        motions.append(result["spring.f"] / groups.scale("kN").value)
    assert_allclose(*motions, atol=1e-6)


def test_repeating_parameters_set_the_scales():
    m = oscillator()
    groups = ac.dimensionless_groups(m, repeating=[m.mass.m, "damper.d"])
    assert groups[0].exponents == {"spring.c": 1, "mass.m": 1, "damper.d": -2}
    assert groups.scale("time").value == approx(2 / 3)


def test_reynolds_number():
    flow = holding(rho=(998, "kg/m^3"), V=(2, "m/s"), D=("50 mm", "m"), mu=("1 cP", "Pa*s"))
    (group,) = ac.dimensionless_groups(flow)
    assert group.value ** int(group.exponents["rho"]) == approx(99_800)


def test_a_block_counts_by_its_parameters_and_an_input_by_its_value():
    groups = ac.dimensionless_groups(rc(blocks.Sine(amplitude=2, f=50), R=3, C=4))
    assert [group.exponents for group in groups] == [{"source.v.f": 1, "r.R": 1, "c.C": 1}]
    steady = ac.dimensionless_groups(rc(R=3, C=4), inputs={"source.v": "6 V"})
    assert (len(steady), steady.scales["current"].value) == (0, approx(2))


def test_a_parameter_that_a_zero_multiplies_is_left_out():
    m = rc()
    m.air = th.TemperatureSource(T=300)
    m.connect(m.r.heat_port, m.air.port)
    assert "r.T_ref" not in ac.dimensionless_groups(m).parameters
    assert "r.T_ref" in ac.dimensionless_groups(m, {"r.alpha": 0.004}).parameters


def test_parameters_that_follow_from_others_are_left_out():
    class Line(ac.Component):
        R, C = ac.Parameter("ohm", default=6), ac.Parameter("F", default=2)

        def build(self):
            self.inner = rc(R=self.R / 3, C=self.C)

    assert list(ac.dimensionless_groups(Line()).parameters) == ["R", "C", "inner.source.v"]
    assert "R" not in ac.dimensionless_groups(Line(), {"inner.r.R": 1}).parameters


def test_a_pendulum_has_the_time_scale_of_its_length_and_gravity():
    m = system(
        "world.frame_b joint.frame_a",
        "joint.frame_b bob.frame_a",
        world=planar.World(g=(0, -9.81)),
        joint=planar.Revolute(),
        bob=planar.Body(m=3, I=0, r_CM=(0, -2)),
    )
    groups = ac.dimensionless_groups(m)
    assert (len(groups), groups.scales["time"].value) == (0, approx(np.sqrt(2 / 9.81)))


@pytest.mark.parametrize("seed", range(12))
def test_groups_are_dimensionless_independent_and_complete(seed):
    rng, units = np.random.default_rng(seed), pint.get_application_registry()
    choices = ["kg", "m", "s", "N/m", "Pa*s", "V", "ohm", "F", "H", "W/K", "J/K", "K", "m^3", "1"]
    given = {f"p{k}": (rng.uniform(0.1, 9), str(u)) for k, u in enumerate(rng.choice(choices, 9))}
    quantities = {name: units.Quantity(*entry) for name, entry in given.items()}
    groups = ac.dimensionless_groups(holding(**given))
    for group in groups:
        product = units.Quantity(1)
        for name, power in group.exponents.items():
            product = product * quantities[name] ** int(12 * power)
        assert product.to("").magnitude == approx(group.value**12)
    bases = [f"[{name}]" for name in ("mass", "length", "time", "current", "temperature")]
    rank = np.linalg.matrix_rank(
        [[q.dimensionality[b] for b in bases] for q in quantities.values()]
    )
    exponents = [[float(group.exponents.get(name, 0)) for name in given] for group in groups]
    assert len(groups) == np.linalg.matrix_rank(exponents) == 9 - rank


def test_bad_requests_for_groups():
    m = oscillator()

    def message(*arguments, **options):
        return message_of(lambda: ac.dimensionless_groups(m, *arguments, **options))

    assert_names(message(["mass.M"]), "parameters=", "Did you mean 'mass.m'")
    assert_names(message(["mass.L"]), "mass.L is zero")
    assert_names(message(["mass.v"]), "mass.v varies", "initial(mass.v)")
    assert_names(message(repeating=["mass.m", "spring.c", "damper.d"]), "Leave one out")
    assert_names(message_of(lambda: ac.dimensionless_groups(m).scale("m")), "unit m", "initial(")
    assert_names(message_of(lambda: ac.dimensionless_groups(holding(a=(1, None)))), "unit: a")
    assert_names(message_of(ac.dimensionless_groups(rc()).plot), "no dimensionless group")


def test_mass_spring_and_damper_have_one_mode():
    found = ac.time_constants(oscillator())
    assert_allclose(found.natural_frequencies, [np.sqrt(50 / 2)], rtol=1e-12)
    assert_allclose(found.damping, [3 / (2 * np.sqrt(50 * 2))], rtol=1e-12)
    assert_names(repr(found), "5 rad/s", "0.15", "stable")
    overdamped = ac.time_constants(oscillator(), parameters={"damper.d": 52})
    assert_allclose([*overdamped.values, overdamped.stiffness], [1, 0.04, 25])


def test_a_stiff_circuit_names_the_state_of_each_time_constant():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        coil=(el.Inductor(L="1 nH"), 1, 2),
        r=(el.Resistor(R=1), 2, 3),
        store=(el.Capacitor(C=1e4), 3, 0),
    )
    found = ac.time_constants(m)
    assert_allclose([*found.values, found.stiffness], [1e4, 1e-9, 1e13], rtol=1e-9)
    assert [mode.states for mode in found.modes] == [{"store.v": approx(1)}, {"coil.i": approx(1)}]


def test_time_constants_depend_on_the_point():
    m = dae(lambda s: [ac.der(s.x) == 8 - s.x**3], x=1)
    assert_allclose(ac.time_constants(m).values, [1 / 3])
    assert_allclose(ac.time_constants(m, at="steady").values, [1 / 12])
    assert_allclose(ac.time_constants(ac.linearize(m, at={"x": 3})).values, [1 / 27])


def test_plots(tmp_path):
    groups = ac.dimensionless_groups(oscillator()).plot(file=tmp_path / "groups.png")
    assert_allclose(groups.axes[0].lines[0].get_xdata(), [0.3])
    times = ac.time_constants(oscillator()).plot(file=tmp_path / "times.svg")
    assert_allclose(times.axes[0].lines[0].get_xdata(), [4 / 3])
    assert len(list(tmp_path.iterdir())) == 2
    plt.close("all")
