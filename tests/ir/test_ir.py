"""The IR: models written in it directly, the front end's product, the dump and the validator."""

import gc
import math
import runpy
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, dae, message_of, rc

import acausal as ac
from acausal.cli import main
from acausal.compiler.lowering.lower import lower_model
from acausal.core.arrays import indices
from acausal.frontends.python.translation.translate import translate_system
from acausal.ir import model_ir as ir
from acausal.ir.dump import dump_model
from acausal.ir.names import ORDERS, Names
from acausal.ir.quantities import Declarations, ParameterInfo, VariableInfo
from acausal.ir.references import (
    Reference,
    refer_to,
    refer_to_own_variable,
    refer_to_partner,
    refer_to_table,
)
from acausal.ir.topology import Outline, Topology
from acausal.ir.validator import validate_model
from acausal.symbolic import nodes

pytestmark = pytest.mark.quick

EXAMPLES = Path(__file__).parents[2] / "examples"
LINE = ir.Source("a line of another language", "tank.mo", 7)
LEVEL, COUNT = refer_to_own_variable("level"), refer_to_own_variable("count")
RATE = refer_to(Reference(0, "rate", is_parameter=True, is_relative=True))


def tanks(rates):
    """Tanks that drain, and are refilled at half their level. No Python component is involved."""
    count = len(rates)
    variables = VariableInfo("level", "m", "variable"), VariableInfo("count", None, "discrete")
    own = Declarations("Tank", variables, (ParameterInfo("rate", "1/s", low=0),))
    root = Declarations("Plant", (), ())
    paths, which = ["", *(f"tank[{k + 1}]" for k in range(count))], indices([0] + [1] * count)
    starts = indices([0, *range(count)])
    names = Names("plant", paths, [root, own], which, 2 * starts, 3 + starts, 2 * count, 3 + count)
    names.identities = np.arange(count + 1)
    outlines = [Outline("Plant", (), 0), Outline("Tank", (), 0)]
    topology = replace(Topology.empty(), paths=paths, parents=which - 1)
    topology = replace(topology, outlines=outlines, outline_of=which)
    refill = (
        ir.Assignment(LEVEL, nodes.ONE),
        ir.Assignment(COUNT, nodes.apply("pre", COUNT) + nodes.ONE),
    )
    tank = ir.Class(
        own,
        np.arange(1, count + 1),
        starts={"level": 1.0},
        equations=[ir.Equality(nodes.derivative_of(LEVEL), -RATE * LEVEL, LINE)],
        when_clauses=[
            ir.WhenClause(nodes.apply("lt", LEVEL, nodes.constant(0.5)), refill, (), LINE)
        ],
    )
    return ir.ModelIR(names, topology, [ir.Class(root, indices([0])), tank], np.array(rates, float))


def test_a_model_that_is_written_in_the_ir_runs():
    rates = [1.0, 2.5, 4.0]
    validate_model(model := tanks(rates))
    final = ac.simulate(ac.Model(lower_model(model)), 2).final
    refills, rest = np.divmod(2 * np.array(rates), math.log(2))
    assert list(final["tank[*].count"]) == list(refills)
    assert_follows(final["tank[*].level"], np.exp(-rest), 1e-4)


def test_bindings_and_initial_values_count_from_their_own_part():
    model = tanks([0.1, math.nan])
    first_rate = refer_to(Reference(1, "rate", is_parameter=True, is_relative=False))
    model.bindings[4] = ir.Binding(2, nodes.TWO * first_rate)
    model.initial[2 * ORDERS] = ir.Binding(2, nodes.constant(20) * RATE)
    validate_model(model)
    final = ac.simulate(ac.Model(lower_model(model)), 1).final
    assert final["tank[2].level"] == pytest.approx(4 * math.exp(-0.2), rel=1e-5)


def test_equations_stand_once_for_each_class():
    def ladder(count):
        m = ac.System()
        m.r = [el.Resistor(R=k + 1) for k in range(count)]
        return translate_system(m)

    small, large = ladder(2), ladder(300)
    assert [cls.equations for cls in small.classes] == [cls.equations for cls in large.classes]
    assert sorted(len(cls.instances) for cls in large.classes) == [1, 300]


def test_the_ir_keeps_no_python_part_alive():
    m = rc(v=blocks.Sine(amplitude=1, f=50))
    m.r.R = 2 * m.c.C
    resistor = weakref.ref(m.r)
    model = translate_system(m)
    del m
    gc.collect()
    assert resistor() is None
    assert lower_model(model).row_count > 0


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.stem)
def test_each_example_gives_a_valid_ir(file):
    found = runpy.run_path(str(file))["model"]
    validate_model(model := translate_system(found() if callable(found) else found))
    text = "\n".join(dump_model(model))
    assert all(f"\n  {path}: " in text for path in model.names.paths[1:])


def change_tank(**fields):
    def change(model):
        model.classes[1] = replace(model.classes[1], **fields)

    return change


def add_equation(left, right=nodes.ZERO, is_discrete=False):
    return change_tank(equations=[ir.Equality(left, right, LINE, is_discrete)])


PIN = ir.ConnectorType("Pin", ("v", "i"), ("v",), ("i",))
FAULTS = {
    "exactly one class": change_tank(instances=indices([1])),
    "after its parent": lambda model: model.topology.parents.fill(2),
    "without a gap": lambda model: model.names.variable_base.fill(0),
    "to depth names no variable": add_equation(refer_to_own_variable("depth")),
    "to rate names no variable": add_equation(refer_to_own_variable("rate")),
    "to level names no variable": add_equation(refer_to(Reference(1, "level", False, True))),
    "no table 0": add_equation(refer_to_table(0)),
    "partner.v means nothing": add_equation(refer_to_partner("v")),
    "no operation symbol": add_equation(ac.Variable()._node),
    "no operation sin with 2": add_equation(nodes.verbatim("sin", LEVEL, LEVEL)),
    "must be a discrete variable": add_equation(LEVEL, is_discrete=True),
    "level changes during a run": change_tank(starts={"level": COUNT}),
    "rate has a start value": change_tank(starts={"rate": 1.0}),
    "target of an assignment": change_tank(
        when_clauses=[ir.WhenClause(COUNT, (ir.Assignment(RATE, nodes.ONE),), (), LINE)]
    ),
    "connector p must be declared": change_tank(connectors=[ir.Connector("p", PIN)]),
    "overconstrained connectors": change_tank(links=[("p",)]),
    "must drive an input or an output": lambda model: model.signals.update({0: 2}),
    "only an input": lambda model: model.inputs.update({0: ir.Binding(1, 1.0)}),
    "names no parameter": lambda model: model.bindings.update({9: ir.Binding(1, RATE)}),
    "an initial value, changes": lambda model: model.initial.update({0: ir.Binding(1, COUNT)}),
}


@pytest.mark.parametrize("words", FAULTS)
def test_the_validator_names_the_broken_rule(words):
    FAULTS[words](model := tanks([1.0, 2.0]))
    assert words in message_of(lambda: validate_model(model))


def test_the_validator_refuses_a_connection_between_two_domains():
    model = translate_system(rc())
    resistor = next(cls for cls in model.classes if cls.declarations.class_name == "Resistor")
    is_resistor = model.topology.end_part == resistor.instances[0]
    model.topology.end_port[is_resistor] = [c.name for c in resistor.connectors].index("heat_port")
    assert "different types" in message_of(lambda: validate_model(model))


def test_the_dump_shows_all_of_a_model():
    assert "\n".join(dump_model(tanks([1.0, 2.5]))).splitlines() == [
        "model plant",
        "",
        "class Plant  // 1 instance",
        "",
        "class Tank  // 2 instances",
        "  parameter rate [1/s], min 0",
        "  variable level [m], start 1",
        "  discrete count",
        "  equation der(level) = -rate * level  // tank.mo:7",
        "  when level < 0.5  // tank.mo:7",
        "    level := 1",
        "    count := pre(count) + 1",
        "",
        "instances",
        "  (model): Plant()  // variables 0:0, parameters 3:3",
        "  tank[1]: Tank(rate = 1)  // variables 0:2, parameters 3:4",
        "  tank[2]: Tank(rate = 2.5)  // variables 2:4, parameters 4:5",
    ]


def test_the_command_dumps_a_model_that_does_not_compile(tmp_path, capsys):
    (file := tmp_path / "broken.py").write_text(
        "import acausal as ac\n"
        "class Broken(ac.Component):\n"
        "    x, y = ac.Variable(), ac.Variable()\n"
        "    def equations(self):\n"
        "        yield ac.der(self.x) == self.y\n"
        "model = Broken()\n"
    )
    assert main(["check", str(file), "--dump"]) != 0
    printed = capsys.readouterr()
    assert "equation der(x) = y  // broken.py:5" in printed.out
    assert "1 too few" in printed.err


@pytest.mark.parametrize("drag", [0.0, 0.5])
def test_sign_has_its_event_whatever_else_the_equation_holds(drag):
    def equations(self):
        yield ac.der(self.x) == -1
        yield ac.der(self.y) == ac.sign(self.x) + self.drag * abs(self.x)

    result = ac.simulate(dae(equations, x=1.0, y=0.0, drag=ac.Parameter(default=drag)), 3)
    assert [event.time for event in result.events] == pytest.approx([1.0], abs=1e-7)
    assert result.final["y"] == pytest.approx(-1 + 2.5 * drag, abs=1e-5)


def test_sign_has_its_event_in_a_product_that_jumps():
    def equations(self):
        yield ac.der(self.x) == -1
        yield ac.der(self.y) == ac.sign(self.x) * (1 + abs(self.x))

    result = ac.simulate(dae(equations, x=1.0, y=0.0), 3)
    assert [event.time for event in result.events] == pytest.approx([1.0], abs=1e-7)
    assert result.final["y"] == pytest.approx(-2.5, abs=1e-5)


@pytest.mark.parametrize(
    "outflow",
    [
        lambda h: ac.sign(h) * ac.sqrt(abs(h)),
        lambda h: ac.sqrt(4 * abs(h)) * (ac.sign(h) / 2),
        lambda h: ac.sign(h) * abs(h) ** 0.5,
    ],
)
def test_sign_has_no_event_in_a_product_without_a_jump(outflow):
    def equations(self):
        yield ac.der(self.h) == -outflow(self.h)

    result = ac.simulate(dae(equations, h=1.0), 3)
    assert len(result.events) == 0
    assert_follows(result["h"], np.maximum(1 - result.t / 2, 0) ** 2)


@pytest.mark.parametrize(
    "law",
    [
        ac.Table([0, 0.01, 1, 4], [0, 0.1, 1, 2]),
        lambda head: ac.sqrt(1e-8 + head) - 1e-4,
        lambda head: 1 - ac.exp(-ac.sqrt(head)),
        lambda head: ac.minimum(ac.sqrt(head), 10 + ac.time),
    ],
)
def test_two_tanks_level_out_through_any_odd_law(law):
    def equations(self):
        yield self.q == ac.sign(self.a - self.b) * law(abs(self.a - self.b))
        yield from [ac.der(self.a) == -self.q, ac.der(self.b) == self.q]

    result = ac.simulate(dae(equations, a=2.0, b=0.0, q=ac.Variable()), 10)
    assert len(result.events) == 0
    assert result.final["a"] == pytest.approx(1, abs=1e-5)


def test_an_inferred_unit_is_not_checked_against_the_axis_of_a_table():
    table = ac.Table([0, 1], [0, 1], units=("s", None))
    model = ac.System()
    model.gain = blocks.Gain(k=2, u=ac.time)
    model.supply, model.r = el.VoltageSource(v=model.gain.y), el.Resistor(R=1)
    model.ground, model.reader = el.Ground(), blocks.Gain(k=1, u=table(model.gain.y))
    model.connect(model.supply.p, model.r.p)
    model.connect(model.supply.n, model.r.n, model.ground.p)
    assert ac.simulate(model, 0.25).final["reader.y"] == pytest.approx(0.5)


def test_a_long_formula_is_named_by_the_paths_of_its_variables():
    class Many(ac.Component):
        x = ac.Variable(shape=12, start=1.0)

        def equations(self):
            yield ac.der(self.x) == -1
            yield ac.when(sum(x * x * (k + 2) for k, x in enumerate(self.x)) < 20)

    model = ac.System()
    model.p = Many()
    assert lower_model(translate_system(model)).names.paths[-1].endswith("p.x[7] * p.x[7] * 9...)")


def test_a_port_without_variables_is_refused():
    class Empty(ac.Port):
        pass

    with pytest.raises(ac.ModelError, match="The port Empty has no variables"):
        Empty()


def test_a_run_exchanges_a_table_that_a_parent_has_given_to_its_parts():
    class Sampler(ac.Component):
        curve, held = ac.Parameter(), ac.Discrete()

        def equations(self):
            yield ac.when(ac.sample(1), ac.assign(self.held, self.curve(ac.time)))

    model = ac.System()
    model.curve = ac.Table([0, 2], [0, 2])
    model.sampler = Sampler(curve=model.curve)
    steeper = ac.Table([0, 2], [0, 6])
    assert ac.simulate(model, 1.5, parameters={"curve": steeper}).final["sampler.held"] == 3
    with pytest.warns(ac.ModelWarning, match="above its range"):
        ac.simulate(model, 3.5)


def test_pre_of_a_formula_reads_each_variable_before_the_event():
    def equations(self):
        yield ac.der(self.x) == 1
        before = ac.pre(2 * self.x + ac.der(self.x))
        yield ac.when(self.x > 1, ac.assign(self.x, 0), ac.assign(self.held, before))

    result = ac.simulate(dae(equations, x=0.0, held=ac.Discrete()), 1.5)
    assert result.final["held"] == pytest.approx(3)


def test_a_table_is_watched_only_while_its_value_counts():
    table = ac.Table([0, 1], [1, 1], outside="error")

    def equations(self):
        yield ac.der(self.x) == ac.no_event(ac.where(self.x < 0.9, table(self.x), 1))
        yield self.y == ac.where((self.x < 0.9) & (table(self.x) > 0), 1, 0)

    assert ac.simulate(dae(equations, x=0.0, y=ac.Variable()), 2).final["x"] == pytest.approx(2)
