"""`ac.tabulate`, against closed forms and SciPy's root finder."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, dae, message_of, system
from scipy.optimize import brentq
from scipy.special import lambertw

import acausal as ac
from acausal.simulation import program_cache as models


class Diode(el.OnePort):
    """Its saturation current grows by 5 % for each kelvin."""

    heat_port = th.HeatPort(unconnected={"T": 300})

    def equations(self):
        yield from super().equations()
        warmth = ac.exp((self.heat_port.T - 300) / ac.quantity("20 K"))
        yield self.i == ac.quantity("1 nA") * warmth * ac.expm1(self.v / ac.quantity("40 mV"))
        yield self.heat_port.Q_flow == -self.v * self.i


class Clamp(el.OnePort):
    """A diode that warms itself, behind a resistor."""

    def build(self):
        self.r, self.diode = el.Resistor(R=2), Diode()
        self.chip = th.HeatCapacitor(C=1e-5, initial={"T": 300})
        self.mount, self.air = th.ThermalConductor(G=0.02), th.TemperatureSource(T=300)
        self.connect(self.p, self.r.p)
        self.connect(self.r.n, self.diode.p)
        self.connect(self.diode.n, self.n)
        self.connect(self.diode.heat_port, self.chip.port, self.mount.port_a)
        self.connect(self.mount.port_b, self.air.port)

    def equations(self):
        yield self.v == self.p.v - self.n.v
        yield self.i == self.p.i


def divider(v=1, lower=None):
    return circuit(
        source=(el.VoltageSource(v=v), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        load=(lower or el.Resistor(R=3), 2, 0),
        c=(el.Capacitor(C=1), 2, 0),
    )


def shaft():
    return system(
        "drive.flange rotor.flange_a",
        "rotor.flange_b drag.flange_a",
        "drag.flange_b wall.flange",
        drive=rot.Torque(tau=1),
        rotor=rot.Inertia(J=1),
        drag=rot.Damper(d=2),
        wall=rot.Fixed(),
    )


def law(right_side, start=0.0):
    def equations(self):
        yield ac.der(self.x) == right_side(self.x, self.u)

    return dae(equations, x=start, u=ac.Parameter(default=0))


@pytest.mark.parametrize(
    ("method", "tol"), [(None, 1e-6), ("linear", 1e-3), ("pchip", 1e-4), ("chebyshev", 1e-5)]
)
def test_a_diode_follows_lambert_s_function_to_the_tolerance(method, tol):
    m = divider(lower=Diode())
    table = ac.tabulate(m, {"source.v": (0, 2)}, "load.i", tol=tol, method=method)
    v = np.linspace(0, 2, 2001)
    exact = 0.04 * lambertw(1e-9 / 0.04 * np.exp((v + 1e-9) / 0.04)).real - 1e-9
    assert tol / 1000 < abs(table(v) - exact).max() < tol
    assert (table.units, table._labels) == (("V", "A"), ("source.v", "load.i"))


def test_ranges_and_breakpoints_mix_and_a_resistance_may_be_zero():
    m = divider()
    over = {m.r.R: (0, "0.005 kohm"), "source.v": ["2 V", "-500 mV"]}
    tables = ac.tabulate(m, over, [m.load.i, "load.v"], tol={"load.v": "0.01 mV"}, outside="hold")
    R = np.linspace(0, 5, 101)
    assert abs(tables["load.v"](R, 1) - 3 / (R + 3)).max() < 1e-5
    assert abs(tables["load.i"](R, 2) - 2 / (R + 3)).max() < 1e-4
    assert list(tables["load.i"].axes[1]) == [-0.5, 2]
    assert tables["load.v"](0, 9) == pytest.approx(2)


def test_two_ranges():
    table = ac.tabulate(divider(), {"r.R": (1, 2), "load.R": (1, 4)}, "load.v", tol=1e-4)
    upper, lower = np.meshgrid(np.linspace(1, 2, 41), np.linspace(1, 4, 41))
    assert abs(table(upper, lower) - lower / (upper + lower)).max() < 1e-4


def test_a_wave_in_step_with_the_grid_is_seen():
    m = law(lambda x, u: 1 + ac.sin(32 * np.pi * u) - x)
    u = np.linspace(0, 1, 999)
    table = ac.tabulate(m, {"u": (0, 1)}, "x", tol=0.05)
    assert abs(table(u) - 1 - np.sin(32 * np.pi * u)).max() < 0.05


def test_a_kink_and_a_constant_output():
    m = law(lambda x, u: ac.where(u > 0.3, u, 0.3) - x)
    u = np.linspace(0, 1, 999)
    assert abs(ac.tabulate(m, {"u": (0, 1)}, "x")(u) - np.maximum(u, 0.3)).max() < 0.7e-4
    assert abs(ac.tabulate(divider(), {"source.v": (0, 1)}, "c.i")(u)).max() < 1e-12


def test_options_apply_and_the_model_is_compiled_once(monkeypatch):
    reductions, reduce = [], models.reduce
    monkeypatch.setattr(models, "reduce", lambda *given: reductions.append(1) or reduce(*given))
    m = divider(lower=ac.Variants({"low": el.Resistor(R=1), "high": el.Resistor(R=6)}))
    options = {"inputs": {"source.v": blocks.Constant(k=2)}, "variants": {"load": "high"}}
    tables = ac.tabulate(m, {"source.v.k": [4, 8]}, "*.p.i", parameters={"r.R": 2}, **options)
    assert_follows(tables["load.p.i"].values, [0.5, 1])
    assert len(reductions) == 1


@pytest.mark.parametrize(
    "v",
    [
        blocks.Ramp(height=8, duration=2),
        4 * ac.time,
        ac.where(ac.time > 0.5, 4, 0),
        ac.where(ac.sin(ac.time) > 0.5, 4, 0),
        ac.Table([0, 2], [0, 8]),
        ac.Table([0, 0.5, 2], [0, 4, 8], "previous"),
    ],
)
def test_a_source_that_depends_on_time_is_replaced_held_or_refused(v):
    m = divider(v)
    assert_follows(ac.tabulate(m, {"source.v": [0, 4]}, "load.v").values, [0, 3])
    assert_follows(ac.tabulate(m, {"r.R": [1, 5]}, "load.v", start=1).values, [3, 1.5])
    message = message_of(lambda: ac.tabulate(m, {"r.R": [1, 5]}, "load.v"))
    assert_names(message, "source", "time", "start=")


def test_a_sampled_part_depends_on_time():
    m = divider()
    m.hold = blocks.ZeroOrderHold(u=m.c.v, sample_period=0.1)
    assert_names(message_of(lambda: ac.tabulate(m, {"r.R": [1, 5]}, "hold.y")), "hold", "time")


def test_a_step_across_the_knee_of_an_ideal_diode_shows_no_second_state():
    m = divider(lower=el.IdealDiode(Vknee=0.7, Ron=1e-5, Goff=0))
    table = ac.tabulate(m, {"source.v": [0, 0.6992, 0.7004, 2]}, "load.i", tol=1e-8)
    assert_follows(table.values, np.array([0, 0, 0.0004, 1.3]) / (1 + 1e-5), 1e-8)


def test_a_relay_has_two_steady_states():
    relay = blocks.Hysteresis(u=0, u_low=1, u_high=2)
    assert list(ac.tabulate(relay, {"u": [0, 3]}, "y").values) == [0, 1]
    assert_names(message_of(lambda: ac.tabulate(relay, {"u": [1.5, 3]}, "y")), "several")


def test_static_friction_gives_two_steady_states():
    m = shaft()
    m.bearing = rot.Friction(tau_coulomb=1, tau_static=2)
    m.connect(m.bearing.flange, m.rotor.flange_a)
    assert_follows(ac.tabulate(m, {"drive.tau": [-3, 0.5, 5]}, "rotor.w").values, [-1, 0, 2])
    message = message_of(lambda: ac.tabulate(m, {"drive.tau": [1.5, 3]}, "rotor.w"))
    assert_names(message, "several", "drive.tau = 1.5", "0.25")


def test_a_shaft_has_a_steady_speed_but_no_steady_angle():
    assert_follows(ac.tabulate(shaft(), {"drive.tau": (-4, 4)}, "rotor.w")(3), 1.5)
    message = message_of(lambda: ac.tabulate(shaft(), {"drive.tau": [0, 1e-3]}, "rotor.phi"))
    assert_names(message, "drive.tau = 0.001", "rotor.phi never comes to rest")


def test_a_point_without_a_steady_state_is_named():
    m = law(lambda x, u: u - ac.tanh(x))
    message = message_of(lambda: ac.tabulate(m, {"u": [0, 0.5, 1.5]}, "x"))
    assert_names(message, "u = 1.5", "steady state")


def test_thermal_runaway_is_not_taken_for_a_negative_temperature():
    m = circuit(
        source=(el.CurrentSource(i=1), 0, 1), r=(el.Resistor(R=1, alpha=0.01, T_ref=293.15), 1, 0)
    )
    m.body, m.mount = th.HeatCapacitor(C=1), th.ThermalConductor(G=1)
    m.air = th.TemperatureSource(T=m.r.T_ref)
    m.connect(m.r.heat_port, m.body.port, m.mount.port_a)
    m.connect(m.mount.port_b, m.air.port)
    assert_follows(ac.tabulate(m, {"source.i": (0, 9)}, "r.v")(8), 8 / (1 - 0.64), 1e-4)
    assert_names(message_of(lambda: ac.tabulate(m, {"source.i": [9, 20]}, "r.v")), "i = 20")


def test_an_unstable_steady_state_is_refused():
    message = message_of(lambda: ac.tabulate(law(lambda x, u: u * x - 1), {"u": [-1, 2]}, "x"))
    assert_names(message, "u = 2", "unstable", "2 1/s")


def test_a_neighbour_leads_to_a_steady_state_that_the_start_misses():
    """From 0 the state runs away once the unstable root, u − 1, has passed 0."""
    m = law(lambda x, u: 1 - (x - u) ** 2)
    u = np.arange(0, 5, 0.5)
    assert_follows(ac.tabulate(m, {"u": u}, "x").values, u + 1)


def test_hysteresis_is_refused_unless_a_branch_is_chosen():
    m, u = law(lambda x, u: u + x - x**3, start=-2.0), [-1, -0.2, 0.2, 1]
    assert_names(message_of(lambda: ac.tabulate(m, {"u": u}, "x")), "several", "u = 0.2")
    with pytest.warns(ac.ModelWarning, match="several"):
        upper = ac.tabulate(m, {"u": u}, "x", initial={"x": 2})
    roots = [np.roots([-1, 0, 1, each]) for each in u]
    assert_follows(upper.values, [each[each.imag == 0].real.max() for each in roots])


def test_a_jump_is_located():
    m = law(lambda x, u: ac.where(u > 0.3, 1, 0) - x)
    message = message_of(lambda: ac.tabulate(m, {"u": (0, 1)}, "x"), ac.DataError)
    assert "jumps near u = 0.3" in message


def test_requirements_hold_at_each_point_and_a_warning_comes_once():
    def part(level):
        def equations(self):
            yield ac.der(self.x) == self.u - self.x
            yield ac.require(self.x < 2, "too high", level=level)

        return dae(equations, x=0, u=ac.Parameter(default=0))

    over = {"u": [0, 3, 4]}
    message = message_of(lambda: ac.tabulate(part("error"), over, "x"), ac.SimulationError)
    assert_names(message, "u = 3", "too high")
    with pytest.warns(ac.ModelWarning, match="u = 3.*too high") as caught:
        ac.tabulate(part("warning"), over, "x")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("over", "output", "options", "words"),
    [
        ({"source.V": (0, 1)}, "c.v", {}, ["over=", "'source.v'"]),
        ({"c.v": (0, 1)}, "c.i", {}, ["variable", "source"]),
        ({"source.v": 1}, "c.v", {}, ["(low, high)"]),
        ({"source.v": (1, 1)}, "c.v", {}, ["different"]),
        ({"source.v": (0, "1 A")}, "c.v", {}, ["does not fit"]),
        ({"c.C": (-1, 1)}, "c.v", {}, ["c.C = -1"]),
        ({}, "c.v", {}, ["over="]),
        ({"r.R": (1, 2)}, "c.V", {}, ["outputs=", "'c.v'"]),
        ({"r.R": (1, 2)}, "c.v", {"tol": "1 A"}, ["tol=", "does not fit"]),
        ({"r.R": (1, 2)}, "c.v", {"tol": 0}, ["above 0"]),
        ({"r.R": (1, 2)}, "c.v", {"parameters": {"r.R": 3}}, ["second time"]),
    ],
)
def test_mistakes_are_named(over, output, options, words):
    assert_names(message_of(lambda: ac.tabulate(divider(), over, output, **options)), *words)


def clamp_current(v):
    def excess(i):
        across = v - 2 * i
        return 1e-9 * np.exp(across * i / 0.02 / 20) * np.expm1(across / 0.04) - i

    return brentq(excess, 0, v / 2, xtol=1e-14)


def test_a_self_heating_network_becomes_a_cheaper_level():
    bench = circuit(source=(el.VoltageSource(v=0), 1, 0), clamp=(Clamp(), 1, 0))
    curve = ac.tabulate(bench, {"source.v": (-0.5, 2.5)}, "clamp.i", tol="10 uA")
    v = np.linspace(0.01, 2.5, 300)
    assert abs(curve(v) - list(map(clamp_current, v))).max() < 1e-5

    levels = ac.Variants({"table": el.TableResistor(i_of_v=curve), "network": Clamp()})
    m = divider(blocks.Sine(amplitude=1.5, offset=1.5, f=0.1), levels)
    slow = ac.compare(m, 20, outputs=["load.i"])
    assert slow.runs[1].variants == {"load": "table"} and slow.runs[1].error < 2e-4
    # Within the chip's time constant of 0.5 ms, the static level misses the lag of its warmth.
    quick = {"source.v.f": 1000, "c.C": 1e-6}
    fast = ac.compare(m, 2e-3, outputs=["load.i"], parameters=quick)
    assert fast.runs[1].error > 0.01 and fast.cheapest(0.01) == {"load": "network"}


def test_several_solutions_without_states_are_found():
    tunnel = el.TableResistor(i_of_v=ac.Table([0, 1, 2, 3, 6], [0, 3, 0.5, 1, 6]))
    m = circuit(s=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(R=1), 1, 2), d=(tunnel, 2, 0))
    assert "several" in message_of(lambda: ac.tabulate(m, {"s.v": [0, 3, 6]}, "d.i"))
