"""The modelling language."""

import copy
import pickle

import numpy as np
import pint
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import der
from acausal.simulation.model import programs_of

pytestmark = pytest.mark.quick


class Submarine(ac.Component):
    thrust = ac.Input("N")
    M = ac.Parameter("kg", min=0, doc="mass")
    A = ac.Parameter("m^2", doc="frontal area")
    Cd = ac.Parameter(default=0.3, doc="drag coefficient")
    rho = ac.Parameter("kg/m^3", default=1025)
    V = ac.Variable("m/s", start=0)

    def equations(self):
        drag = self.rho * self.A * self.Cd * self.V * abs(self.V) / 2
        yield self.M * der(self.V) == self.thrust - drag


class Ladder(ac.Component):
    p = el.Pin()
    n = el.Pin()
    sections = ac.Option(default=10)
    R = ac.Parameter("ohm")
    C = ac.Parameter("F")

    def build(self):
        count = self.sections
        self.r = [el.Resistor(R=self.R / count) for _ in range(count)]
        self.c = [el.Capacitor(C=self.C / count) for _ in range(count)]
        node = self.p
        for r, c in zip(self.r, self.c, strict=True):
            self.connect(node, r.p)
            self.connect(r.n, c.p)
            self.connect(c.n, self.n)
            node = r.n


def driven_ladder(**values):
    return circuit(source=(el.VoltageSource(v=1), 1, 0), line=(Ladder(**values), 1, 0))


def charging(t, tau=1.0):
    return 1 - np.exp(-t / tau)


def test_any_component_can_be_the_top_level():
    result = ac.simulate(Submarine(thrust="0.5 kN", M="2 t", A=2), 30)
    drag = 1025 * 2 * 0.3 / 2
    assert_follows(
        result["V"], np.sqrt(500 / drag) * np.tanh(np.sqrt(500 * drag) * result.t / 2000)
    )


def test_inner_parameters_stay_tied_to_outer_ones():
    model = ac.compile(driven_ladder(sections=1, R=2, C=1))
    for changes, tau in [({}, 2), ({"line.R": 3}, 3), ({"line.R": 3, "line.r[0].R": 5}, 5)]:
        result = ac.simulate(model, 5, parameters=changes)
        assert_follows(result["line.c[0].v"], charging(result.t, tau))
    assert len(programs_of(model).programs) == 1


def test_flows_pass_through_outer_ports_with_their_sign():
    result = ac.simulate(driven_ladder(sections=4, R=2, C=1), 1)
    assert_follows(result["line.p.i"], result["line.r[0].i"], 1e-12)
    assert_follows(result["line.n.i"], result["source.i"], 1e-9)
    assert result["line.p.i"][0] == pytest.approx(2)


def test_instances_with_other_options_get_their_own_equations():
    class Decay(ac.Component):
        power = ac.Option(default=1)
        x = ac.Variable(start=1)

        def equations(self):
            yield der(self.x) == -(self.x**self.power)

    result = ac.simulate(system(a=Decay(), b=Decay(power=2), c=Decay()), 3)
    assert_follows(result["b.x"], 1 / (1 + result.t))
    assert_follows(result["c.x"], np.exp(-result.t))


def test_a_new_domain():
    class Pipe(ac.Port):
        p = ac.Across("Pa")
        q = ac.Through("m^3/s")

    class Tank(ac.Component):
        port = Pipe()

        def equations(self):
            yield self.port.q == ac.quantity("2 m^3/Pa") * der(self.port.p)

    class Valve(ac.Component):
        a, b = Pipe(), Pipe()

        def equations(self):
            yield self.a.q == ac.quantity("1 m^3/s/Pa") * (self.a.p - self.b.p)
            yield self.a.q + self.b.q == 0

    full = Tank(initial={"port.p": "2 bar"})
    m = system("full.port valve.a", "valve.b empty.port", full=full, valve=Valve(), empty=Tank())
    result = ac.simulate(m, 3)
    assert_follows(result["empty.port.p"], 1e5 * charging(result.t))


def test_parts_are_named_through_lists_and_dicts():
    m = ac.System()
    m.grid, m.phase = [], {"a": th.HeatCapacitor(C=1, initial={"T": 7})}
    for i in range(2):
        m.grid.append([th.HeatCapacitor(C=1, initial={"T": 10 * i + j}) for j in range(3)])
    result = ac.simulate(m, 1)
    assert (result.final["grid[1][2].T"], result.final["phase[a].T"]) == (12, 7)
    assert result["grid[*][1].T"][:, 0].tolist() == [1, 11]
    assert result[m.grid[1][0].T][0] == 10


def test_derivatives_of_any_order_and_of_any_expression():
    def equations(s):
        yield der(der(der(der(s.x)))) == s.x
        yield der(s.y**2) == 1
        yield s.z == der(ac.sin(ac.time) * s.x)

    start = {"x": 1, "der(x)": 0, "der(der(x))": -1, "der(der(der(x)))": 0, "y": 1}
    result = ac.simulate(dae(equations, x=None, y=None, z=None), 3, initial=start, rtol=1e-8)
    assert_follows(result["x"], np.cos(result.t))
    assert_follows(result["der(x)"], -np.sin(result.t))
    assert_follows(result["y"], np.sqrt(1 + result.t))
    assert_follows(result["z"], np.cos(2 * result.t))


def test_numpy_functions_work_in_equations():
    def equations(s):
        yield s.x == np.sin(ac.time) + np.float64(2) * np.maximum(ac.time, 1) + np.sqrt(ac.time)
        yield np.array([1.0, 2.0]) @ [s.x, s.y] == np.clip(ac.time, 0.5, 1.5)

    result = ac.simulate(dae(equations, x=None, y=None), 2)
    t = result.t
    assert_follows(result["x"], np.sin(t) + 2 * np.maximum(t, 1) + np.sqrt(t))
    assert_follows(result["y"], (np.clip(t, 0.5, 1.5) - result["x"]) / 2)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1 mH", 1e-3),
        ("2.5e3uH", 2.5e-3),
        (pint.Quantity(3, "mH"), 3e-3),
        (np.int64(2), 2),
        ("4", 4),
    ],
)
def test_values_may_carry_units(value, expected):
    m = circuit(source=(el.VoltageSource(v=1), 1, 0), coil=(el.Inductor(L=value), 1, 0))
    assert ac.simulate(m, "500 ms").final["coil.i"] == pytest.approx(0.5 / expected)


def test_an_input_takes_a_number_a_block_an_expression_or_a_connection():
    connected = rc(v=None)
    connected.ramp = blocks.Ramp(height=10, duration=10)
    connected.connect(connected.ramp.y, connected.source.v)
    assigned = rc()
    assigned.source.v = ac.time
    results = [ac.simulate(m, 3) for m in (connected, assigned)]
    results.append(ac.simulate(rc(v=blocks.Ramp(duration=4)), 3, parameters={"source.v.height": 4}))
    for m in (rc(), rc(v=blocks.Sine(f=1)), rc(v=None)):
        results.append(ac.simulate(m, 3, inputs={"source.v": ac.time}))
        results.append(ac.simulate(m, 3, inputs={m.source.v: blocks.Ramp(height=5, duration=5)}))
    for result in results:
        assert_follows(result["c.v"], result.t - charging(result.t))


@pytest.mark.parametrize("v", [1, blocks.Sine(f=1)])
@pytest.mark.parametrize("keyword", ["parameters", "inputs"])
def test_an_input_can_be_set_to_a_number_for_one_run(v, keyword):
    result = ac.simulate(rc(v=v), 2, **{keyword: {"source.v": "2 kV"}})
    assert_follows(result["c.v"], 2000 * charging(result.t))


def test_an_input_may_follow_other_variables():
    m = rc()
    m.source.v = 3 * (1 - m.c.v)
    result = ac.simulate(m, 2)
    assert_follows(result["c.v"], 0.75 * charging(result.t, 0.25))


def test_an_open_heat_port_stays_at_the_reference_temperature():
    class Heater(ac.Component):
        p, n, case = el.Pin(), el.Pin(), th.HeatPort()

        def build(self):
            self.r = el.Resistor(R=2, alpha=0.01, T_ref=300)
            self.connect(self.p, self.r.p)
            self.connect(self.n, self.r.n)
            self.connect(self.case, self.r.heat_port)

    m = circuit(source=(el.VoltageSource(v=4), 1, 0), a=(Heater(), 1, 0), b=(Heater(), 1, 0))
    m.oven = th.TemperatureSource(T=400)
    m.connect(m.b.case, m.oven.port)
    final = ac.simulate(m, 1).final
    assert [final["a.r.heat_port.T"], final["a.r.i"]] == pytest.approx([300, 2])
    assert [final["b.r.i"], final["oven.port.Q_flow"]] == pytest.approx([1, 4])


def test_the_run_overrides_the_parent_which_overrides_the_part():
    m = rc()
    m.c.initial = {"v": 2}
    assert ac.simulate(m, 1)["c.v"][0] == 2
    m.initial = {"c.v": 3}
    assert ac.simulate(m, 1)["c.v"][0] == 3
    assert ac.simulate(m, 1, initial={m.c.v: "4 mV"})["c.v"][0] == 4e-3
    assert ac.simulate(m, 1, initial={"c.v": None})["c.v"][0] == 0


@pytest.mark.parametrize("condition", [{"r.i": 0.25}, {"der(c.v)": 0.25}, {"r.p.i": "250 mA"}])
def test_a_condition_may_be_on_any_variable(condition):
    assert ac.simulate(rc(), 1, initial=condition)["c.v"][0] == pytest.approx(0.75)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_guess_chooses_among_solutions(side):
    result = ac.simulate(dae(lambda s: s.x**2 == 1 + ac.time, x=None), 3, guess={"x": 5 * side})
    assert_follows(result["x"], side * np.sqrt(1 + result.t))


def test_a_compiled_model_is_a_snapshot():
    m = rc()
    model = ac.compile(m)
    m.r.R = "2 ohm"
    for runnable, tau in [(model, 1), (m, 2)]:
        result = ac.simulate(runnable, 3)
        assert_follows(result[m.c.v], charging(result.t, tau))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("build", [workloads.motor, lambda: driven_ladder(R=1, C=1)])
def test_systems_models_and_results_pickle(duplicate, build):
    m = build()
    model = ac.compile(m)
    result = ac.simulate(model, 1)
    for other in (
        ac.simulate(duplicate(m), 1),
        ac.simulate(duplicate(model), 1),
        duplicate(result),
    ):
        np.testing.assert_array_equal(other["*"], result["*"])
        np.testing.assert_array_equal(other[m.ground.p.i], result["ground.p.i"])


def test_a_deep_expression_pickles():
    m, signal = rc(), ac.time
    for _ in range(3000):
        signal = ac.sin(signal)
    m.source.v = signal
    assert pickle.loads(pickle.dumps(m))._declared == m._declared


def test_variables_work_as_dictionary_keys():
    m = rc()
    assert {m.c.v: 1, m.r.v: 2}[m.r.v] == 2


def test_a_system_may_declare_quantities_of_its_own():
    m = rc()
    m.tau = ac.Parameter("s", default=2)
    m.r.R = m.tau / m.c.C
    result = ac.simulate(m, 3, parameters={"c.C": 5, m.tau: 0.5})
    assert_follows(result["c.v"], charging(result.t, 0.5))


class Decay(ac.Component):
    k = ac.Parameter(default=1)
    u = ac.Input(default=blocks.Step(height=0))
    x = ac.Variable(start=1)

    def equations(self):
        yield der(self.x) == self.u - self.k * self.x


def test_a_subclass_or_a_mixin_changes_a_default():
    class Fast:
        k = 5

    class Mixed(Fast, Decay):
        pass

    class Slow(Decay):
        k = 0.5

    result = ac.simulate(system(a=Mixed(), b=Mixed(k=2), c=Slow(), d=Decay()), 1)
    assert result.final["*.x"] == pytest.approx(np.exp([-5, -2, -0.5, -1]), abs=1e-5)


def test_each_part_has_its_own_default_block():
    result = ac.simulate(system(a=Decay(), b=Decay()), 1, parameters={"a.u.height": 1})
    assert result.final["*.x"] == pytest.approx([1, np.exp(-1)], abs=1e-5)


def test_the_callers_conditions_win_over_those_made_in_build():
    class Started(Decay):
        def build(self):
            self.initial = {"x": 2}

    result = ac.simulate(system(a=Started(), b=Started(initial={"x": 5})), 1)
    assert result["*.x"][:, 0].tolist() == [2, 5]


def test_a_block_given_to_a_run_does_not_overlook_an_outer_part():
    class Climate(ac.Component):
        level = ac.Parameter(default=5)

    class Tropics(Climate):
        pass

    class Reading(ac.Component):
        y = ac.Output()

        def equations(self):
            climate = ac.outer(Climate)
            yield self.y == (1 if climate is None else climate.level)

    m = system(gain=blocks.Gain(k=1, u=0))
    assert ac.simulate(m, 1, inputs={"gain.u": Reading()}).final["gain.y"] == 1
    m.climate = Tropics()
    message = message_of(lambda: ac.simulate(m, 1, inputs={"gain.u": Reading()}))
    assert_names(message, "ac.outer", "Climate", "Assign the block")
    m.gain.u = Reading()
    assert ac.simulate(m, 1).final["gain.y"] == 5
