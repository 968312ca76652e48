"""Fidelity levels, replacement and comparison."""

import copy
import pickle

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, message_of, rc

import acausal as ac

pytestmark = pytest.mark.quick

J, V = 0.01, 10.0


class Plain(ac.Component):
    p, n, flange = el.Pin(), el.Pin(), rot.Flange()
    k = ac.Parameter("N*m/A", default=0.1)
    R = ac.Parameter("ohm", default=1)
    i = ac.Variable("A")

    def equations(self):
        yield self.p.i == self.i
        yield self.n.i == -self.i
        yield self.flange.tau == -self.k * self.i
        yield self.p.v - self.n.v == self.k * ac.der(self.flange.phi) + self.drop()

    def drop(self):
        return self.R * self.i


class Inductive(Plain):
    L = ac.Parameter("H", default=1e-3)

    def drop(self):
        return self.R * self.i + self.L * ac.der(self.i)


class Warm(ac.Component):
    p, n, flange, heat_port = el.Pin(), el.Pin(), rot.Flange(), th.HeatPort()
    k = ac.Parameter("N*m/A", default=0.1)
    R = ac.Parameter("ohm", default=1)
    i = ac.Variable("A")

    def build(self):
        self.winding = el.Resistor(R=self.R, alpha=0.004, T_ref=293.15)
        self.coil, self.emf = el.Inductor(L=1e-3), el.RotationalEMF(k=self.k)
        self.connect(self.p, self.winding.p)
        self.connect(self.winding.n, self.coil.p)
        self.connect(self.coil.n, self.emf.p)
        self.connect(self.emf.n, self.n)
        self.connect(self.emf.flange, self.flange)
        self.connect(self.winding.heat_port, self.heat_port)

    def equations(self):
        yield self.i == self.winding.i


def levels(**values):
    return ac.Variants({"plain": Plain(), "inductive": Inductive(), "warm": Warm()}, **values)


def drive(motor=None):
    m = circuit(supply=(el.VoltageSource(v=V), 1, 0), motor=(motor or levels(), 1, 0))
    m.load = rot.Inertia(J=J)
    m.case = th.HeatCapacitor(C=2, initial={"T": 293.15})
    m.connect(m.motor.flange, m.load.flange_a)
    if hasattr(m.motor, "heat_port"):
        m.connect(m.motor.heat_port, m.case.port)
    return m


def run_up(t, R=1, k=0.1):
    return V / k * (1 - np.exp(-(k**2) * t / (R * J)))


@pytest.mark.parametrize("name, part", [("plain", Plain), ("inductive", Inductive), ("warm", Warm)])
def test_a_level_gives_what_its_part_gives_when_wired_directly(name, part):
    m = drive()
    result, direct = ac.simulate(m, 3, variants={"motor": name}), ac.simulate(drive(part()), 3)
    for path in ("load.w", "motor.i", "case.T", "motor.p.v"):
        assert_follows(result[path], direct[path], 1e-12)
    assert_follows(result[m.motor.i], direct["motor.i"], 1e-12)


def test_the_default_level_runs_and_the_summary_lists_what_is_dropped():
    result = ac.simulate(drive(), 3)
    assert_follows(result["load.w"], run_up(result.t))
    assert_names(ac.compile(drive()).summary(), "motor = plain", "dropped", "motor.heat_port")
    assert "dropped" not in ac.compile(drive(levels(default="warm"))).summary()


def test_a_compiled_model_changes_level_as_the_snapshot_that_it_is():
    m = drive()
    model, wanted = ac.compile(m), ac.simulate(m, 1, variants={"motor": "warm"})["load.w"]
    m.motor.R = 5
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_follows(ac.simulate(each, 1, variants={m.motor: "warm"})["load.w"], wanted, 1e-12)
    stepper = ac.Stepper(model, variants={"motor": "warm"})
    stepper.step(1.0)
    assert stepper[m.motor.winding.i] == pytest.approx(stepper["motor.i"])
    assert stepper["load.w"] == pytest.approx(wanted[-1], rel=1e-5)


def test_values_go_to_every_level_that_has_the_name():
    m = drive(levels(R=2))
    m.motor.k, m.motor.L, m.motor["warm"].R, m.motor.winding.alpha = 0.2, 1e-9, 3, 0
    m.motor.coil.L = 1e-9
    for name, R in (("plain", 2), ("inductive", 2), ("warm", 3)):
        result = ac.simulate(m, 2, variants={"motor": name})
        assert_follows(result["load.w"], run_up(result.t, R, 0.2))
    assert_names(message_of(lambda: setattr(m.motor, "Rr", 1)), "'Rr'", "'R'", "plain")


def test_what_belongs_to_an_inactive_level_warns_or_is_named():
    m = drive()
    m.initial["motor.coil.i"] = 2
    assert ac.simulate(m, 1, variants={"motor": "warm"})["motor.i"][0] == pytest.approx(2)
    for key in ("motor.L", m.motor.L, m.motor["inductive"].R, "*.L"):
        with pytest.warns(ac.ModelWarning, match="no effect.*'inductive' of motor"):
            result = ac.simulate(m, 1, parameters={key: 7})
        assert_follows(result["load.w"], run_up(result.t))
    assert_names(message_of(lambda: result["motor.winding.i"]), "'warm'", "'plain'", "variants=")
    assert_names(message_of(lambda: ac.simulate(m, 1, parameters={"motor.Lx": 1})), "names nothing")
    m.supply.v = m.motor.winding.heat_port.T / 30 * ac.quantity("1 V/K")
    assert_names(message_of(lambda: ac.compile(m)), "supply", "motor.winding.heat_port.T", "'warm'")


def test_parts_that_meet_at_a_dropped_port_stay_joined():
    m = drive()
    m.wall = th.HeatSource(Q_flow=4)
    m.connect(m.wall.port, m.motor.heat_port)
    result = ac.simulate(m, 1)
    assert_follows(result["case.T"], 293.15 + 2 * result.t, 1e-9)


def test_an_optional_port_opposite_a_dropped_one_counts_as_open():
    m = circuit(
        supply=(el.VoltageSource(v=V), 1, 0),
        motor=(levels(), 1, 2),
        r=(el.Resistor(R=1, alpha=1, T_ref=293.15), 2, 0),
    )
    m.load = rot.Inertia(J=J)
    m.connect(m.motor.flange, m.load.flange_a)
    m.connect(m.motor["warm"].heat_port, m.r.heat_port)
    result = ac.simulate(m, 2)
    assert_follows(result["load.w"], run_up(result.t, R=2))


def test_patterns_choose_for_many_and_a_path_wins():
    m = ac.System()
    m.axle = [drive() for _ in range(3)] + [copy.deepcopy(drive())]
    choice = {"axle[1].motor": "plain", "axle[*].motor": "warm"}
    result = ac.simulate(m, 1, variants=choice)
    assert (result.final["axle[*].case.T"] > 294).tolist() == [True, False, True, True]
    assert "3 of axle[*].motor = warm" in ac.compile(m, choice).summary()
    assert_follows(result[m.axle[1].motor.i], V * np.exp(-result.t))


def test_levels_nest_and_serve_as_signals():
    class Rig(ac.Component):
        y = ac.Output("rad/s")

        def build(self):
            self.drive = drive()
            self.drive.supply.v = ac.Variants(
                {"on": blocks.Constant(k=V), "off": blocks.Constant(k=0)}
            )

        def equations(self):
            yield self.y == self.drive.load.w + 0 * self.drive.motor.i

    m = ac.System()
    m.rig = ac.Variants({"none": blocks.Constant(k=1), "full": Rig()})
    m.meter = blocks.Quantizer(step=1e9)
    m.connect(m.rig.y, m.meter.u)
    result = ac.simulate(m, 1, variants={"rig": "full"})
    assert_follows(result["meter.u"], run_up(result.t))
    choice = {"rig": "full", "rig.drive.supply.v": "off", "rig.drive.motor": "warm"}
    assert not ac.simulate(m, 1, variants=choice)[m.rig.drive.motor.winding.i].any()
    with pytest.warns(ac.ModelWarning, match="'full' of rig"):
        assert ac.simulate(m, 1, variants={"rig.drive.motor": "warm"}).final["meter.u"] == 1


class Renamed(ac.Component):
    p, n, shaft = el.Pin(), el.Pin(), rot.Flange()


class Thermal(ac.Component):
    p, n, flange = el.Pin(), el.Pin(), th.HeatPort()


@pytest.mark.parametrize(
    "action, words",
    [
        (lambda: ac.Variants({"a": Plain(), "b": Thermal()}), ["flange", "HeatPort", "'a'", "'b'"]),
        (lambda: ac.Variants({"a": Plain(), "b": Renamed()}), ["flange", "shaft"]),
        (lambda: ac.Variants({"a": el.Resistor(), "b": rot.Inertia()}), ["p, n", "flange_a"]),
        (lambda: ac.Variants({"a": Plain}), ["Plain(...)"]),
        (lambda: ac.Variants([Plain()]), ["dict"]),
        (lambda: levels(default="hot"), ["'hot'", "warm"]),
        (lambda: ac.compile(drive(), {"motor": "hot"}), ["motor", "'hot'", "'warm'"]),
        (lambda: ac.compile(drive(), {"moter": "warm"}), ["'moter'", "'motor'"]),
        (lambda: ac.compile(drive(), {"load": "warm"}), ["'load'", "without levels"]),
        (lambda: ac.compile(drive(), {"*": "worm"}), ["'worm'", "'warm'"]),
        (lambda: ac.compile(drive(Plain()), {"motor": "warm"}), ["no variants"]),
        (lambda: ac.compile(drive(), "warm"), ["dict"]),
        (lambda: ac.replace(drive(), "moter", Plain()), ["'moter'", "'motor'"]),
        (lambda: ac.replace(drive(), "motor", Renamed()), ["motor.flange", "shaft"]),
        (lambda: ac.replace(drive(), "motor", Thermal()), ["motor.flange", "HeatPort"]),
        (lambda: ac.replace(drive(), "motor", Plain), ["Plain(...)"]),
        (lambda: ac.compare(drive(Plain()), 1, outputs="load.w"), ["nothing to compare"]),
    ],
)
def test_mistakes_are_named(action, words):
    assert_names(message_of(action), *words)


def test_replace_works_at_any_depth_and_leaves_the_original():
    m = ac.System()
    m.car = ac.System()
    m.car.axle = {"front": drive(Plain()), "rear": drive(Plain())}
    m.meter = blocks.Quantizer(step=1e9, u=2 * m.car.axle["rear"].motor.i)
    m.R = ac.Parameter("ohm", default=2)
    other = ac.replace(m, "car.axle[rear].motor", Inductive(R=m.R, L=1e-9))
    assert isinstance(other.car.axle["rear"].motor, Inductive)
    result = ac.simulate(other, 2, parameters={"R": 3})
    assert_follows(result[m.car.axle["rear"].load.w], run_up(result.t, R=3))
    assert_follows(result["car.axle[front].load.w"], run_up(result.t))
    assert_follows(result["meter.u"], 2 * result["car.axle[rear].motor.i"])
    assert_follows(ac.simulate(m, 2, times=result.t)["car.axle[rear].load.w"], run_up(result.t))
    both = ac.simulate(ac.replace(m, "car.axle[*].motor", Plain(R=4)), 2)
    assert_follows(both["car.axle[*].load.w"], run_up(both.t, R=4))


def test_replace_keeps_inputs_and_drops_only_optional_ports():
    m = circuit(
        supply=(el.VoltageSource(v=blocks.Step(height=2)), 1, 0), r=(el.Resistor(R=1), 1, 0)
    )
    m.case = th.HeatCapacitor(C=1, initial={"T": 300})
    m.connect(m.r.heat_port, m.case.port)
    other = ac.replace(ac.replace(m, m.r, el.Inductor(L=1)), "supply", el.VoltageSource())
    result = ac.simulate(other, 1)
    assert_follows(result["r.i"], 2 * result.t)
    assert_follows(result["case.T"], 300)
    assert "r.heat_port" in ac.compile(other).summary()
    assert_names(message_of(lambda: ac.replace(drive(Warm()), "motor", Plain())), "motor.heat_port")


def test_replace_puts_levels_in_and_takes_them_out():
    wanted = ac.simulate(drive(Warm()), 1)["case.T"]
    with_levels = ac.replace(drive(Warm()), "motor", levels())
    assert_follows(ac.simulate(with_levels, 1, variants={"motor": "warm"})["case.T"], wanted, 1e-12)
    result = ac.simulate(ac.replace(with_levels, "motor", Plain(R=2)), 1)
    assert_follows(result["load.w"], run_up(result.t, R=2))
    inner = ac.replace(with_levels, "motor.winding", el.Resistor(R=2))
    result = ac.simulate(inner, 1, variants={"motor": "warm"}, parameters={"motor.coil.L": 1e-9})
    assert_follows(result["load.w"], run_up(result.t, R=2))


def test_compare_measures_errors_and_picks_the_cheapest(tmp_path):
    m = drive()
    report = ac.compare(
        m, 5, outputs=["load.w"], reference={"motor": "warm"}, parameters={"motor.L": 1e-3}
    )
    truth = ac.simulate(m, 5, variants={"motor": "warm"})
    share = abs(truth["load.w"] - run_up(truth.t)).max() / np.ptp(truth["load.w"])
    assert [run.variants["motor"] for run in report.runs] == ["warm", "plain", "inductive"]
    assert report.runs[1].error == pytest.approx(share, rel=1e-3)
    assert report.cheapest(tol=0.5 * share) == report.cheapest(tol=0) == {"motor": "warm"}
    assert_names(str(report), "plain", "reference", "load.w", f"{100 * report.runs[1].error:.3g} %")
    report.plot(file=tmp_path / "levels.png")
    assert (tmp_path / "levels.png").stat().st_size > 10_000


def test_cheapest_prefers_less_work_only_where_the_times_are_close():
    def run(name, error, seconds, work):
        return ac.ComparedRun({"motor": name}, None, {"w": error}, seconds, None, work)

    report = ac.Comparison([run("a", 0, 9, 9), run("b", 0.01, 1, 5), run("c", 0.02, 1.1, 4)])
    assert [report.cheapest(tol)["motor"] for tol in (0.001, "1 %", 0.1)] == ["a", "b", "c"]
    report.runs[2] = run("c", 0.02, 5, 4)
    assert report.cheapest(0.1) == {"motor": "b"}


def test_compare_varies_arrays_together_and_records_a_failure():
    m = ac.System()
    m.axle = [drive(), drive()]
    for axle in m.axle:
        axle.motor["inductive"].R = -1e3
    report = ac.compare(m, 2, outputs=["axle[*].load.w", m.axle[0].motor.i])
    assert [run.variants for run in report.runs] == [
        {"axle[*].motor": level} for level in ("warm", "plain", "inductive")
    ]
    assert isinstance(report.runs[2].failure, ac.SimulationError)
    assert "inductive failed" in str(report)
    assert report.cheapest(1e9) != {"axle[*].motor": "inductive"}


def test_replace_takes_a_compiled_model_while_its_system_is_unchanged():
    m = rc()
    model = ac.compile(m)
    result = ac.simulate(ac.replace(model, "r", el.Resistor(R=2)), 1)
    assert_follows(result["c.v"], 1 - np.exp(-result.t / 2), 1e-5)
    m.c.C = 3
    assert_names(message_of(lambda: ac.replace(model, "r", el.Resistor(R=2))), "has changed")
