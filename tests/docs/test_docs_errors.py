"""Common mistakes give their messages, and the messages that the manual quotes exist."""

import ast
import math
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from acausal.components import blocks, planar
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import circuit, dae, rc, system

import acausal as ac
from acausal import assign, der, when

ROOT = Path(__file__).parents[2]
ROWS = re.findall(
    r"^\| (`(?!ac\.[A-Z]).*?`) \| (.*) \|$", (ROOT / "docs/errors.md").read_text("utf-8"), re.M
)
IS_WARNING = {
    phrase: remedy.startswith("**Warning.**")
    for quoted, remedy in ROWS
    for phrase in re.findall(r"`(.+?)`", quoted)
}
T = np.linspace(0, 4, 41)
RISE = 1 - np.exp(-T) + np.random.default_rng(0).normal(0, 0.01, 41)  # synthetic


def is_quoted_from(phrase, text):
    return re.search("[^\0]*".join(re.escape(each.strip()) for each in phrase.split("…")), text)


def texts_in(file):
    """Yield the strings of a source file except docstrings, with each f-string as one text."""
    nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings:
            yield "".join(
                str(getattr(each, "value", "")) for each in getattr(node, "values", [node])
            )


def test_each_quoted_phrase_is_in_the_source():
    files = [*ROOT.glob("acausal/**/*.py"), *ROOT.glob("components/**/*.py")]
    texts = "\0".join(text for file in files for text in texts_in(file))
    unseen = IS_WARNING.keys() - ERRORS.keys() - WARNINGS.keys()
    assert [phrase for phrase in unseen if not is_quoted_from(phrase, texts)] == []


def test_the_manual_tells_warnings_from_errors():
    assert {IS_WARNING[phrase] for phrase in IS_WARNING.keys() & WARNINGS.keys()} == {True}
    assert {IS_WARNING[phrase] for phrase in IS_WARNING.keys() & ERRORS.keys()} == {False}


def run(model, **options):
    return ac.simulate(model, 2, **options)


def law(equations, **declared):
    """Run a part with the state x."""
    return run(dae(equations, **{"x": 1} | declared))


def changed(change):
    change(m := rc())
    return run(m)


def across(source, load):
    return circuit(a=(source, 1, 0), b=(load, 1, 0))


def define(**members):
    return type("Part", (ac.Component,), members)


def file(text):
    Path("log.csv").write_text(text, "utf-8")
    return "log.csv"


def with_levels():
    levels = {"plain": el.Resistor(R=1), "lagging": el.Capacitor(C=1)}
    return across(el.CurrentSource(i=1), ac.Variants(levels))


def step_test(**changes):
    return ac.Experiment(**{"t": T, "inputs": {"source.v": 1}, "measured": {"c.v": RISE}} | changes)


def triangle(base, **first):
    return system(
        "world.frame_b j1.frame_a base.frame_a",
        "j1.frame_b left.frame_a",
        "left.frame_b j2.frame_a",
        "j2.frame_b right.frame_a",
        "right.frame_b j3.frame_a",
        "j3.frame_b base.frame_b",
        world=planar.World(),
        j1=planar.Revolute(**first),
        j2=planar.Revolute(),
        j3=planar.Revolute(),
        base=planar.FixedTranslation(r=(base, 0)),
        left=planar.FixedTranslation(r=(1, 0)),
        right=planar.FixedTranslation(r=(1, 0)),
    )


def quadratic(u=1):
    return dae(lambda s: der(s.x) == s.u - s.x * abs(s.x), x=2, u=ac.Input(default=u))


def lagging():
    return dae(lambda s: der(s.x) == s.u - ac.delay(s.x, 0.5), x=0, u=ac.Input(default=1))


def on_a_capacitor(v):
    return across(el.VoltageSource(v=v), el.Capacitor(C=1))


def validated_on_its_own_data():
    test = step_test()
    ac.validate(rc(), [test], parameters=ac.fit(rc(), [test], ["r.R"]).parameters)


LINE = ac.Table([0, 1], [0, 1])
ERRORS = {
    # Names and values
    "has no parameter": lambda: el.Resistor(r=1),
    "names nothing: … has no": lambda: run(rc())["c.vv"],
    "has no value. Give": lambda: run(rc(R=None)),
    "is below the minimum of": lambda: rc(R=-1),
    "is above the maximum of": lambda: blocks.Pulse(period=1, duty=50),
    "does not fit; give a value in": lambda: rc(R="1 mH"),
    "cycles and radians differ by a factor of 2π": lambda: rot.Speed(w="50 Hz"),
    "is not a number with a unit": lambda: rc(R="1,5 ohm"),
    "is a variable, which the equations determine": lambda: el.Capacitor(C=1, v=3),
    "a parameter: set it in parameters=": lambda: run(rc(), inputs={"r.R": ac.time}),
    "which changes during a run; an ac.Input can": lambda: rc(R=1 + ac.time),
    "an input takes no Python function": lambda: rc(v=math.sin),
    "has already shaped this part": lambda: setattr(el.Star(m=3), "m", 4),
    "These parameters are defined by each other": lambda: changed(
        lambda m: (
            setattr(m.r, "R", m.c.C * ac.quantity("1 ohm/F")),
            setattr(m.c, "C", m.r.R * ac.quantity("1 F/ohm")),
        )
    ),
    "Only * is special in a pattern": lambda: run(rc())["cell[*].T"],
    "A compiled model knows only the parts that it was compiled with": lambda: run(rc())[rc().c.v],
    "it has a direction, so give its": lambda: planar.FixedTranslation(r=1),
    "is reserved": lambda: system(build=el.Ground()),
    # Connections
    "that is not in the model. Assign that to an attribute": lambda: run(rc(v=2 * blocks.Step().y)),
    "connect takes ports, not the part": lambda: changed(lambda m: m.connect(m.r, m.c)),
    "is a port: use connect, not assignment": lambda: changed(lambda m: setattr(m.r, "p", m.c.p)),
    "they belong to different domains": lambda: changed(lambda m: m.connect(m.r.heat_port, m.c.p)),
    "that no attribute holds": lambda: changed(lambda m: m.connect(m.c.p, el.Ground().p)),
    "that was replaced afterwards": lambda: changed(lambda m: setattr(m, "r", el.Resistor(R=5))),
    "Add parentheses": lambda: run(system("a.p b.p", a=el.Ground, b=el.Ground())),
    "are one and the same": lambda: run(system(r=[el.Resistor(R=1)] * 2)),
    "connected entry by entry, so they need equal lengths": lambda: changed(
        lambda m: m.connect([m.r.p], [m.c.p, m.c.n])
    ),
    "is given a value and is also connected to": lambda: run(
        system("a.y b.u", a=blocks.Step(), b=blocks.Gain(k=1, u=1))
    ),
    "each of them is a source of the signal": lambda: run(
        system("a.y b.y", a=blocks.Step(), b=blocks.Step())
    ),
    "form a loop of sources": lambda: run(across(el.VoltageSource(v=1), el.Resistor(R=0))),
    "A prescribed flow has nowhere to go": lambda: run(system(a=rot.Torque(tau=1))),
    # Components
    "one for each variable and each flow of a port": lambda: law(lambda s: der(s.x) == s.y, y=0),
    "its equations do not determine its variables": lambda: law(
        lambda s: [s.x + s.y == 1, 2 * s.x + 2 * s.y == 2], y=0
    ),
    "Python cannot decide": lambda: law(lambda s: der(s.x) == max(s.x, 0)),
    "Python applies & and": lambda: law(lambda s: der(s.x) == (s.x > 0 & s.x < 1)),
    "Comparisons cannot be chained": lambda: law(lambda s: der(s.x) == (0 < s.x < 1)),
    "^ is no power in Python": lambda: law(lambda s: der(s.x) == s.x ^ 2),
    "cannot be used in an expression": lambda: law(lambda s: s.x == 2 * s.p, p=el.Pin()),
    "is no Python number": lambda: law(lambda s: der(s.x) == math.sin(s.x)),
    "it yields nothing": lambda: law(lambda s: None),
    "which is no equation": lambda: law(lambda s: [der(s.x) - 1]),
    "it yields the Python value": lambda: law(lambda s: [math.pi == 3]),
    "equations belong in equations()": lambda: define(build=lambda s: (yield)),
    "would be one part for all instances": lambda: define(ground=el.Ground()),
    "was never built": lambda: run(
        system(a=define(__init__=lambda s: None, build=lambda s: None)())
    ),
    "is its unit, such as 'kg'": lambda: ac.Parameter(5),
    "The units in an equation of … do not agree": lambda: law(
        lambda s: s.x == s.M, x=ac.Variable("m"), M=ac.Parameter("kg", default=1)
    ),
    "it needs as many of one as of the other": lambda: type(
        "Pipe", (ac.Port,), {"p": ac.Across("Pa"), "T": ac.Across("K"), "q": ac.Through("m^3/s")}
    )(),
    "has no derivative:": lambda: run(on_a_capacitor(ac.external(math.erf)(ac.time))),
    "The model needs the time derivative of a delayed signal": lambda: law(
        lambda s: [s.x == ac.delay(ac.sin(ac.time), 1), s.y == der(s.x)], y=0
    ),
    # Events
    "The time of ac.delay is a number or a parameter": lambda: ac.delay(ac.time, ac.time),
    "ac.assign(x, value), not x == value": lambda: law(lambda s: [when(s.x > 2, s.x == 0)]),
    "nothing gives a value between events": lambda: law(
        lambda s: [when(ac.sample(1), assign(s.x, 0))]
    ),
    "ac.assign cannot set the parameter": lambda: law(
        lambda s: [when(s.x > 2, assign(s.k, 0))], k=ac.Parameter(default=1)
    ),
    "it is no state, since the equations determine it": lambda: law(
        lambda s: [s.x == ac.time, when(ac.time > 1, assign(s.x, 0))]
    ),
    "form a cycle: each needs the new value of another": lambda: law(
        lambda s: [when(ac.time > 1, assign(s.x, s.y), assign(s.y, s.x))],
        x=ac.Discrete(),
        y=ac.Discrete(),
    ),
    "the right side changes between events": lambda: law(
        lambda s: [der(s.x) == 1, s.d == s.x], d=ac.Discrete()
    ),
    "ac.pre takes only an ac.Discrete": lambda: law(lambda s: der(s.x) == ac.pre(s.x)),
    # Starts
    "The initial conditions contradict the equations": lambda: run(
        on_a_capacitor(1), initial={"b.v": 2}
    ),
    "No consistent start was found": lambda: law(lambda s: s.x**2 + ac.exp(s.x) == -1),
    "These equations give NaN or infinity": lambda: law(lambda s: s.x == ac.sqrt(ac.time - 1)),
    "has no steady state: … would change without end": lambda: ac.steady_state(
        across(el.CurrentSource(i=1), el.Capacitor(C=1))
    ),
    "No steady state of … was found for its inputs": lambda: ac.steady_state(
        dae(lambda s: der(s.x) == 1 + s.x**2, x=0)
    ),
    "cannot close with the initial values of": lambda: run(triangle(1, initial={"phi": 0.3})),
    "cannot close. Check the lengths": lambda: run(triangle(3)),
    "it needs gravity": lambda: run(system(body=planar.Body(m=1, I=1))),
    # Runs
    "the solution blows up": lambda: law(lambda s: der(s.x) == s.x**2),
    "beyond it the equations have no solution nearby": lambda: law(
        lambda s: [der(s.x) == -1, s.y**2 == s.x], y=1
    ),
    "A condition chatters": lambda: law(lambda s: der(s.x) == ac.where(s.x > 0, -1, 1)),
    "Events pile up without end": lambda: law(
        lambda s: [der(s.x) == s.v, der(s.v) == -10, when(s.x < 0, assign(s.v, -s.v / 2))], v=0
    ),
    "With its switches as they must be next, the model is singular": lambda: run(
        across(el.VoltageSource(v=1), el.IdealSwitch(Ron=0, closed=ac.time > 1))
    ),
    # Results
    "was not kept": lambda: run(rc(), outputs="c.v")["r.i"],
    "is outside the run": lambda: run(rc()).at(3),
    "The model does not compute": lambda: run(rc())["der(r.i)"],
    "the name must end in one of": lambda: run(rc()).save("run.doc"),
    "there is no folder": lambda: run(rc()).save("absent/run.csv"),
    "cannot be shown in": lambda: run(rc()).plot("c.v", units={"c.v": "rpm"}),
    # Tables
    "must rise or fall throughout": lambda: ac.Table([0, 2, 1], [0, 1, 2]),
    "Remove one; for a jump use method='previous'": lambda: ac.Table([0, 1, 1], [0, 1, 2]),
    "its axes need values of the shape": lambda: ac.Table([[0, 1], [0, 1, 2]], np.ones((3, 2))),
    "and it has outside='error'": lambda: run(rc(v=ac.Table([0, 1], [0, 1], outside="error"))),
    "Give it a smoother method": lambda: law(
        lambda s: [s.x == ac.Table(T, RISE)(ac.time), s.a == der(der(s.x))], a=0
    ),
    "is given a table, but … as a number": lambda: run(rc(R=LINE)),
    "the function jumps or has a pole near": lambda: ac.Table.from_function(
        np.sign, (-1, 2), tol=1e-3
    ),
    # Files
    "has text among the data": lambda: ac.read(file("t,b\n0,1\n1,2\npaused\n2,3\n3,4\n")),
    "has no column that is clearly the time": lambda: ac.read(file("a,b\n1,2\n3,4\n")).t,
    "could have a decimal mark or a thousands separator": lambda: ac.read(file("t;b\n0;1,234\n")),
    "is not a number; correct it": lambda: ac.read(file("t,b\n0,1\n1,bad\n2,3\n")),
    "fits several orders of day, month and year": lambda: ac.read(
        file("time,b\n01/02/2024 10:00,1\n02/02/2024 10:00,2\n")
    ),
    "is ambiguous; say in units=": lambda: ac.read(file("t,X (C)\n0,1\n1,2\n"))["X"],
    "it is not clear which columns make the table": lambda: ac.Table.read(
        file("a,b,c\n1,2,3\n2,5,4\n3,7,9\n")
    ),
    "the rows do not fill a grid": lambda: ac.Table.read(
        file("a,b,c\n0,0,1\n0,1,2\n1,0,3\n"), x=["a", "b"], y="c"
    ),
    "raise max_bytes=": lambda: ac.read(file("t,b\n0,1\n1,2\n"), max_bytes=5),
    # Fidelity
    "has no level … Its levels are": lambda: run(with_levels(), variants={"b": "fine"}),
    "The levels … do not fit": lambda: ac.Variants(
        {"a": el.Resistor(R=1), "b": define(plus=el.Pin(), minus=el.Pin())()}
    ),
    "Choose it with variants=": lambda: run(with_levels())["b.C"],
    "has no such port. Its ports are": lambda: ac.replace(rc(), "r", th.ThermalResistor(R=1)),
    "There is nothing to compare": lambda: ac.compare(rc(), 1, outputs=["c.v"]),
    "ac.tabulate needs a model that does not depend on the time": lambda: ac.tabulate(
        rc(v=ac.sin(ac.time)), {"r.R": [1, 2]}, "c.v"
    ),
    "never comes to rest": lambda: ac.tabulate(
        system(a=rot.Speed(w=1)), {"a.w": [1, 2]}, "a.flange.phi"
    ),
    # Analysis
    "cannot be reached. The nearest steady state": lambda: ac.trim(
        rc(), targets={"c.v": 5}, free={"source.v": (1, 0, 2)}
    ),
    "Add a target, or take a name out of free=": lambda: ac.trim(
        rc(), targets={"c.v": 5}, free=["source.v", "r.R"]
    ),
    "That response is improper": lambda: ac.linearize(
        on_a_capacitor(1), inputs=["a.v"], outputs=["b.i"]
    ),
    "follows a signal. Name a parameter of that": lambda: ac.sensitivity(
        rc(v=blocks.Step()), 1, wrt=["source.v"], outputs=["c.v"]
    ),
    "has another structure than with any other value": lambda: ac.sensitivity(
        rc(C=0), 1, wrt=["c.C"], outputs=["c.v"]
    ),
    "the matrix is not positive semi-definite": lambda: ac.propagate(
        rc(),
        1,
        dict.fromkeys(["r.R", "c.C", "source.v"], ac.Normal(1, 0.01)),
        correlation={("r.R", "c.C"): 0.9, ("r.R", "source.v"): 0.9},
    ),
    # Fitting
    "the times must be in strictly increasing order": lambda: step_test(t=T.round()),
    "Their lengths must be the same": lambda: step_test(t=T[1:]),
    "The order is (guess, low, high)": lambda: ac.fit(rc(), [step_test()], {"r.R": (0.1, 1, 5)}),
    "the samples are unevenly spaced": lambda: ac.estimate_response(
        step_test(t=T**2, inputs={"u": np.sin(T)})
    ),
    # TOML
    "is not valid TOML": lambda: ac.read_config(file("stop = 5 min")),
    "there is no such key": lambda: ac.read_config(file("stpo = 5")),
}
WARNINGS = {
    "is floating: nothing grounds or fixes it": lambda: run(
        circuit(a=(el.VoltageSource(v=1), 1, 2), b=(el.Resistor(R=1), 1, 2))
    ),
    "Its number is taken as it is": lambda: changed(lambda m: setattr(m.source, "v", m.r.i)),
    "as one of its sides": lambda: law(lambda s: der(s.x) == ((s.x > 0) & s.x < 1)),
    "holds only if a plain number in it has a unit": lambda: law(
        lambda s: s.x == 2 * s.M, x=ac.Variable("m"), M=ac.Parameter("kg", default=1)
    ),
    "but its plain numbers, equations and results are in": lambda: law(
        lambda s: s.x == 1, x=ac.Variable("mm")
    ),
    "sampled parts keep their first values": lambda: run(
        rc(v=blocks.DiscretePI(sample_period=0.1, T=1, u=1)), initial="steady"
    ),
    "The least values that fit are taken": lambda: run(
        system(
            "a.flange b.flange drive.flange shaft.flange_a",
            a=rot.Friction(tau_coulomb=2),
            b=rot.Friction(tau_coulomb=2),
            drive=rot.Torque(tau=1),
            shaft=rot.Inertia(J=1),
        )
    ),
    "a source jumps, and the model needs its derivative": lambda: run(
        on_a_capacitor(blocks.Step(start_time=1))
    ),
    "an equation that switches unannounced": lambda: run(
        on_a_capacitor(ac.no_event(ac.where(ac.time > 3, 1, 0)))
    ),
    "and is extrapolated": lambda: run(rc(v=LINE)),
    "a Chebyshev polynomial through all of them would swing": lambda: ac.Table(
        T, abs(T - 2), "chebyshev"
    ),
    "an entry has no effect": lambda: run(with_levels(), parameters={"b.C": 2}),
    "its start is no steady state": lambda: ac.frequency_response(quadratic(), "u", "x", [1]),
    "It has no finite number of states": lambda: ac.linearize(lagging(), inputs=["u"]),
    "First order is not good enough": lambda: ac.propagate(
        rc(), 0.1, {"r.R": ac.Normal(1, 0.3)}, outputs=["r.i"]
    ),
    "failed, and have NaN where they have no values": lambda: ac.sweep(rc(), 1, {"r.R": [1, -1]}),
    "The statistics leave them out where they have no values": lambda: ac.propagate(
        rc(), 1, {"r.R": ac.Uniform(-1, 3)}, outputs=["c.v"], method="monte-carlo", samples=8
    ),
    "They are bridged by straight lines": lambda: step_test(
        inputs={"source.v": np.where(T == 2, np.nan, 1)}
    ),
    "The fit did not converge": lambda: ac.fit(rc(), [step_test()], {"r.R": 50}, max_iterations=1),
    "The data cannot determine all estimates": lambda: ac.fit(rc(), [step_test()], ["r.R", "c.C"]),
    "so agreement with it does not validate the model": validated_on_its_own_data,
}


@pytest.mark.parametrize("phrase", ERRORS)
def test_a_mistake_raises_its_error(phrase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ac.AcausalError) as caught:
        ERRORS[phrase]()
    assert is_quoted_from(phrase, str(caught.value)), caught.value


@pytest.mark.parametrize("phrase", WARNINGS)
def test_a_doubtful_model_gives_its_warning(phrase):
    with warnings.catch_warnings(record=True, action="always") as caught:
        WARNINGS[phrase]()
    message = "\n".join(str(w.message) for w in caught if w.category is ac.ModelWarning)
    assert is_quoted_from(phrase, message), message
