"""The energy audit, against closed forms."""

import pickle

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick


def close(expected, rel=2e-5):
    return pytest.approx(expected, rel=rel)


@both_solvers
def test_charging_a_capacitor_loses_half(solver):
    m = rc(v=10, R=2, C=0.5)
    audit = ac.simulate(m, 3, times=2, outputs=["r.i"], solver=solver).energy()
    assert audit.supplied["source"] == close(50 * (1 - np.exp(-3)))
    assert audit.stored[m.c] == close(25 * (1 - np.exp(-3)) ** 2)
    assert audit.dissipated["r"] == audit.dissipated.total == close(25 * (1 - np.exp(-6)))
    assert audit.received["source"] == close(-audit.supplied.total)
    assert abs(audit.balance_error) < 1e-3
    assert 0 < audit.relative_error < 2e-5


def test_a_stretch_of_a_run():
    result = ac.simulate(rc(), 5)
    assert result.energy(1, "2500 ms").dissipated.total == close((np.exp(-2) - np.exp(-5)) / 2)
    assert_names(message_of(lambda: result.energy(4, 6)), "4 to 6", "0 to 5")


@both_solvers
def test_switching_between_the_output_times(solver):
    """Each of 200 edges costs ½CV² within nanoseconds, and the result has two times."""
    m = rc(v=blocks.Pulse(amplitude=5, period=1e-3, count=100), R=1, C=1e-9)
    audit = ac.simulate(m, 0.1, times=2, solver=solver).energy()
    assert audit.dissipated["r"] == close(200 * 0.5e-9 * 25, 5e-5)
    assert audit.supplied["source"] == close(100 * 1e-9 * 25, 5e-5)


def test_a_power_that_no_state_follows():
    m = circuit(s=(el.VoltageSource(v=blocks.Sine(f=50)), 1, 0), r=(el.Resistor(R=2), 1, 0))
    assert ac.simulate(m, 10, times=3).energy().dissipated["r"] == close(2.5, 1e-7)


def test_heat_that_stays_in_the_model():
    m = circuit(s=(el.VoltageSource(v=2), 1, 0), r=(el.Resistor(R=1), 1, 0))
    m.body = th.HeatCapacitor(C=3)
    m.connect(m.r.heat_port, m.body.port)
    audit = ac.simulate(m, 5).energy()
    for column in (audit.supplied, audit.dissipated, audit.kept_as_heat, audit.stored):
        assert column.total == close(20)
    assert "kept as heat" in repr(audit)


@both_solvers
@pytest.mark.parametrize("has_heat_port", [False, True])
def test_impacts_are_put_down_to_the_stop(has_heat_port, solver):
    m = system(
        "mass.flange_a stop.flange",
        mass=tr.Mass(m=2, initial={"v": 3}),
        stop=tr.HardStop(s_min=-1, s_max=1, restitution=0.5),
    )
    if has_heat_port:
        m.body = th.HeatCapacitor(C=1)
        m.connect(m.stop.heat_port, m.body.port)
    audit = ac.simulate(m, 2, solver=solver).energy()
    lost = 9 * (1 - 0.25**2)
    assert audit.dissipated["stop"] == close(lost)
    assert audit.stored["mass"] == close(-lost)
    assert audit.kept_as_heat.total == pytest.approx(lost * has_heat_port, abs=1e-5)
    assert audit.relative_error < 1e-6


def test_the_power_of_a_flange_whose_speed_is_not_computed():
    m = system(
        "push.flange spring.flange_a",
        "spring.flange_b wall.flange",
        push=tr.Force(f=3 * ac.sin(ac.time)),
        spring=tr.Spring(c=2),
        wall=tr.Fixed(),
    )
    assert ac.simulate(m, 8).energy().supplied["push"] == close((3 * np.sin(8)) ** 2 / 4, 1e-6)


class Pipe(ac.Port):
    p = ac.Across("Pa")
    q = ac.Through("m^3/s")


class Bladder(ac.Component):
    port = Pipe()
    C = ac.Parameter("m^3/Pa", default=2)
    p = ac.Variable("Pa", start=3)

    def equations(self):
        yield self.p == self.port.p
        yield self.C * der(self.p) == self.port.q
        yield ac.stores(self.C * self.p**2 / 2)


class Leak(ac.Component):
    port = Pipe()
    G = ac.Parameter("m^3/s/Pa", default=1)

    def equations(self):
        yield self.port.q == self.G * self.port.p


class WarmLeak(Leak):
    heat_port = th.HeatPort(unconnected={"T": 300})

    def equations(self):
        yield from super().equations()
        yield self.heat_port.Q_flow == -self.port.p * self.port.q


def test_own_parts_take_part_and_one_that_says_nothing_is_named():
    m = system("a.port b.port c.port", a=Bladder(), b=Leak(), c=WarmLeak())
    audit, released = ac.simulate(m, 1).energy(), 9 * (1 - np.exp(-2))
    assert audit.stored["a"] == close(-released)
    assert audit.undeclared["b"] == close(released / 2)
    assert audit.dissipated["c"] == close(released / 2)
    assert_names(repr(audit), "b (Leak)", "ac.stores")
    assert "WarmLeak" not in repr(audit)


def test_a_wrong_declaration_shows_as_that_parts_error():
    class Boastful(Bladder):
        def equations(self):
            yield from super().equations()
            yield ac.stores(self.C * self.p**2 / 2)

    audit = ac.simulate(system("a.port b.port", a=Boastful(), b=WarmLeak()), 1).energy()
    assert audit.error["a"] == close(9 * (1 - np.exp(-1)))
    assert audit.balance_error == close(audit.error["a"])
    assert "errors are in a (Boastful)" in repr(audit)


def test_a_part_without_ports():
    def equations(s):
        yield der(s.v) == 1 - s.v
        yield ac.supplies(s.v)
        yield ac.dissipates(s.v**2)
        yield ac.stores(s.v**2 / 2)

    audit = ac.simulate(dae(equations, v=0), 2).energy()
    assert audit.supplied.total == close(1 + np.exp(-2))
    assert audit.relative_error < 1e-5


def test_declarations_are_checked():
    wrong = dae(lambda s: [s.v == 1, ac.stores(s.v)], v=ac.Variable("V"))
    assert_names(message_of(lambda: ac.compile(wrong)), "J is needed", "ac.stores")
    lost = dae(lambda s: [der(s.v) == -s.v, ac.supplies()][:1], v=1)
    assert "yield ac.supplies" in message_of(lambda: ac.compile(lost))


class Section(ac.Component):
    p, n, ground = el.Pin(), el.Pin(), el.Pin()

    def build(self):
        self.r, self.c = el.Resistor(R=1), el.Capacitor(C=1e-3)
        self.connect(self.p, self.r.p)
        self.connect(self.r.n, self.c.p, self.n)
        self.connect(self.c.n, self.ground)


@pytest.fixture(scope="module")
def ladder():
    m = ac.System("ladder")
    m.source, m.ground = el.VoltageSource(v=2), el.Ground()
    m.section = [Section() for _ in range(30)]
    for before, section in zip([m.source.p, *(s.n for s in m.section)], m.section, strict=False):
        m.connect(before, section.p)
    m.connect(m.source.n, m.ground.p, *(section.ground for section in m.section))
    return pickle.loads(pickle.dumps(ac.simulate(m, 10))).energy()


def test_subsystems_and_patterns_give_sums(ladder):
    assert ladder.stored["section[7]"] == ladder.stored["section[7].c"] == close(2e-3)
    assert ladder.dissipated["section[*].r"] == ladder.dissipated["section"] == close(0.06)
    assert sum(ladder.dissipated.values()) == close(0.06)
    assert "sectoin" not in ladder.stored
    assert "section" in message_of(lambda: ladder.stored["sectoin"])
    assert ladder.to_pandas().loc["section[3]", "stored"] == close(2e-3)
    assert "section[*]" in repr(ladder)
    assert len(repr(ladder).splitlines()) < 12


def test_the_plot_has_the_totals_over_time(tmp_path):
    figure = ac.simulate(rc(), 5).energy().plot(file=tmp_path / "energy.png")
    t, supplied = figure.axes[1].lines[0].get_data()
    assert_follows(supplied, 1 - np.exp(-t))
    assert_follows(figure.axes[1].lines[1].get_ydata(), (1 - np.exp(-t)) ** 2 / 2)


def test_a_failed_and_a_terminated_run():
    def equations(s, ending):
        return [der(s.x) == 1, ac.supplies(2), ac.stores(2 * s.x), ending(s.x)]

    ended = dae(lambda s: equations(s, lambda x: ac.when(x > 1.5, ac.terminate("done"))), x=0)
    assert ac.simulate(ended, 5).energy().supplied.total == close(3)
    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(dae(lambda s: equations(s, lambda x: ac.require(x < 1.505)), x=0), 5, times=501)
    assert caught.value.result.energy().stored.total == close(3)


IMPULSES = pytest.mark.filterwarnings("ignore:.*a source jumps")


@IMPULSES
def test_each_stepping_source_does_its_own_work():
    m = system(
        "drive.flange mass.flange_a friction.flange",
        "supply.p c.p",
        "supply.n c.n ground.p",
        "lift.flange spring.flange_a",
        "spring.flange_b wall.flange",
        command=blocks.Step(offset=10, height=-10, start_time=1),
        drive=tr.Speed(),
        mass=tr.Mass(m=2),
        friction=tr.Friction(f_coulomb=0.1),
        supply=el.VoltageSource(v=blocks.Step(height=3, start_time=1)),
        c=el.Capacitor(C=2),
        ground=el.Ground(),
        lift=tr.Position(s=blocks.Step(height=2, start_time=1)),
        spring=tr.Spring(c=3),
        wall=tr.Fixed(),
    )
    m.connect(m.command.y, m.drive.v)
    audit = ac.simulate(m, 2).energy()
    assert [audit.supplied[name] for name in ("drive", "supply", "lift")] == close([-99, 9, 6])
    assert audit.dissipated["friction"] == close(1)
    assert audit.relative_error < 1e-6


@both_solvers
def test_impacts_at_one_instant_and_on_a_moving_stop(solver):
    m = system(
        "a.flange_a floor.flange",
        "b.flange_a bat.flange",
        "bat.support arm.flange",
        "floor.heat_port air.port",
        a=tr.Mass(m=3, initial={"s": 1, "v": -1}),
        floor=tr.HardStop(s_min=0),
        air=th.TemperatureSource(T=300),
        b=tr.Mass(m=1, initial={"s": 1, "v": 0}),
        bat=tr.HardStop(s_min=0, restitution=0.5),
        arm=tr.Speed(v=1, initial={"s": 0}),
    )
    audit = ac.simulate(m, 2, solver=solver).energy()
    assert [audit.dissipated[name] for name in ("floor", "bat")] == close([1.5, 0.375])
    assert [audit.supplied[name] for name in ("air", "arm")] == close([-1.5, 1.5])
    assert audit.kept_as_heat.total == close(1.5)


def test_a_reset_is_the_doing_of_its_part():
    def equations(s):
        yield der(s.v) == 0
        yield ac.when(ac.sample(10, 1), ac.assign(s.v, 3))
        yield ac.when(ac.sample(10, 2), ac.assign(s.v, 1))
        yield ac.stores(s.v**2)

    audit = ac.simulate(dae(equations, v=0), 3).energy()
    assert (audit.supplied.total, audit.dissipated.total, audit.stored.total) == close((9, 8, 1))


def test_energy_that_swings_within_one_part_is_no_error():
    def equations(s):
        return [der(s.x) == s.v, der(s.v) == -s.x, ac.stores((s.x**2 + s.v**2) / 2)]

    assert ac.simulate(dae(equations, x=1, v=0), 10).energy().relative_error < 1e-4


class Housed(ac.Component):
    """A heater in a housing that is cooled through an optional port."""

    heat_port = th.HeatPort(unconnected={"T": 300})

    def build(self):
        self.source, self.ground = el.VoltageSource(v=1), el.Ground()
        self.r, self.wall = el.Resistor(R=1), th.ThermalConductor(G=1)
        self.body = th.HeatCapacitor(C=1, initial={"T": 300})
        self.connect(self.source.p, self.r.p)
        self.connect(self.source.n, self.r.n, self.ground.p)
        self.connect(self.r.heat_port, self.body.port, self.wall.port_a)
        self.connect(self.wall.port_b, self.heat_port)


def test_heat_through_the_open_port_of_a_subsystem():
    m = system(heater=Housed())
    audit, warming = ac.simulate(m, 2).energy(), 1 - np.exp(-2)
    assert (audit.supplied["heater"], audit.dissipated["heater"]) == close((2, 2))
    assert (audit.kept_as_heat["heater"], audit.stored["heater"]) == close((warming, warming), 1e-4)
    cooling = ac.simulate(m, 2, inputs={"heater.source.v": 0}, initial={"heater.body.T": 310})
    assert cooling.energy().supplied["heater"] == close(-10 * warming, 1e-4)


def test_a_heat_port_that_only_senses():
    class Sensing(Leak):
        heat_port = th.HeatPort(unconnected={"T": 300})

        def equations(self):
            yield from super().equations()
            yield self.heat_port.Q_flow == 0
            yield ac.dissipates(self.port.p * self.port.q)

    m = system("a.port b.port", a=Bladder(), b=ac.Variants({"only": Sensing()}))
    audit = ac.simulate(m, 1).energy()
    assert audit.dissipated[m.b] == audit.dissipated[m.a, m.b] == close(9 * (1 - np.exp(-1)))
    assert audit.relative_error < 1e-5
