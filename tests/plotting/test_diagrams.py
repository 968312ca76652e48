"""The connection graph of a model, and its picture."""

import itertools
import pickle
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import networkx as nx
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import translational as tr
from matplotlib.colors import to_hex

import acausal as ac
from acausal.cli import main
from acausal.ir.schematic import fold_topology
from acausal.plotting.diagram.drawing import render_svg
from acausal.plotting.diagram.layout import lay_out
from acausal.simulation.model import flat_of

EXAMPLES = Path(__file__).parents[2] / "examples"


class Pipe(ac.Port):
    p = ac.Across("Pa")
    q = ac.Through("m^3/s")


class Hose(ac.Component):
    a = Pipe()
    b = Pipe()


class Filter(ac.Component):
    p = el.Pin()
    n = el.Pin()

    def build(self):
        self.r, self.c = el.Resistor(R=1), el.Capacitor(C=1)
        self.connect(self.p, self.r.p)
        self.connect(self.r.n, self.c.p)
        self.connect(self.c.n, self.n)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    plt.close("all")


def circuit(load=None):
    m = ac.System("circuit")
    m.source, m.ground = el.VoltageSource(v=blocks.Step(height=1)), el.Ground()
    m.load = load or Filter()
    m.connect(m.source.p, m.load.p)
    m.connect(m.source.n, m.load.n, m.ground.p)
    return m


def joined(graph, domain):
    return {d["ports"] for _, _, d in graph.edges(data=True) if d["domain"] == domain}


def boxes(figure):
    return {t.get_text() for t in figure.axes[0].texts if t.get_fontweight() == "bold"}


def texts(figure):
    return {text.get_text() for text in figure.axes[0].texts}


def legend(figure):
    own = figure.axes[0].get_legend()
    return {
        t.get_text(): to_hex(h.get_color())
        for t, h in zip(own.texts, own.legend_handles, strict=True)
    }


def test_the_graph_has_the_parts_and_connections_also_after_pickling():
    m = circuit()
    for graph in m.graph(), pickle.loads(pickle.dumps(ac.compile(m))).graph():
        assert set(graph) == {"source", "source.v", "ground", "load", "load.r", "load.c"}
        assert graph.nodes["load.r"] == {
            "class": "Resistor",
            "domains": ("electrical", "thermal"),
            "parent": "load",
            "level": None,
        }
        assert joined(graph, "signal") == {("source.v.y", "source.v")}
        assert joined(graph, "electrical") == {
            ("source.p", "load.p"),
            ("source.n", "load.n"),
            ("source.n", "ground.p"),
            ("load.n", "ground.p"),
            ("load.p", "load.r.p"),
            ("load.r.n", "load.c.p"),
            ("load.c.n", "load.n"),
        }


def test_ports_share_a_net_exactly_if_they_share_their_potential():
    model = ac.compile(circuit())
    result = ac.simulate(model, 1)
    edges = [d for _, _, d in model.graph().edges(data=True) if d["domain"] == "electrical"]
    ends = {(port, edge["net"]) for edge in edges for port in edge["ports"]}
    for (a, net_a), (b, net_b) in itertools.combinations(ends, 2):
        assert (net_a == net_b) == (result.final[a + ".v"] == pytest.approx(result.final[b + ".v"]))


def test_signals_by_connection_and_by_expression():
    m = ac.System()
    m.wanted, m.gain, m.mass = blocks.Step(), blocks.Gain(k=2), tr.Mass(m=1)
    m.push = tr.Force(f=m.gain.y - m.gain.k * m.mass.v)
    m.connect(m.gain.u, m.wanted.y)
    expected = {("wanted.y", "gain.u"), ("gain.y", "push.f"), ("mass.v", "push.f")}
    assert joined(m.graph(), "signal") == expected


def test_a_connection_of_many_ports_has_as_many_edges():
    m = ac.System()
    m.r = [el.Resistor(R=1) for _ in range(1000)]
    m.connect(*(r.p for r in m.r))
    assert m.graph().number_of_edges() == 999
    assert nx.is_connected(m.graph())


def test_variants_show_their_active_level():
    m = circuit(ac.Variants({"plain": el.Resistor(R=1), "full": Filter()}))
    for subject in m, ac.compile(m):
        assert subject.graph().nodes["load"]["level"] == "plain"
        assert "load.c" in subject.graph(variants={"load": "full"})
    assert "Resistor (plain)" in texts(m.diagram())
    assert "load.c" in boxes(m.diagram(variants={"load": "full"}, expand=m.load))


def test_subsystems_are_folded_until_they_are_expanded():
    m = circuit()
    assert boxes(m.diagram()) == {"source", "source.v", "ground", "load"}
    for expand in "load", "*", [m.load], "load.r":
        shown = boxes(ac.compile(m).diagram(expand=expand))
        assert shown == {"source", "source.v", "ground", "load.r", "load.c"}
    assert boxes(m.load.diagram()) == {"r", "c", "p", "n"}
    with pytest.raises(ac.ModelError, match="Did you mean 'load'"):
        m.diagram(expand="lod")
    with pytest.raises(ac.ModelError, match="is no part of"):
        m.diagram(expand=el.Ground())


def test_wires_pass_through_an_expanded_subsystem():
    _, shown, wires = fold_topology(flat_of(ac.compile(circuit())).topology, ["load"])
    assert {frozenset(f"{shown[box].name}.{port}" for box, port in w.terminals) for w in wires} == {
        frozenset({"source.p", "load.r.p"}),
        frozenset({"load.r.n", "load.c.p"}),
        frozenset({"load.c.n", "source.n", "ground.p"}),
        frozenset({"source.v.y", "source.v"}),
    }


def test_large_arrays_and_numbered_names_are_summarised():
    figure = workloads.plate(30).diagram()
    assert boxes(figure) == {"cell[*][*]", "links[*]", "radiation[*]", "heater", "sky"}
    assert "900 × HeatCapacitor" in texts(figure)
    ladder = workloads.ladder(500)
    assert boxes(ladder.diagram(expand="r[7]")) == {"source", "ground", "r[*]", "c[*]", "r[7]"}
    with pytest.raises(ac.ModelError, match="500 separate boxes"):
        ladder.diagram(expand="r")
    m = ac.System()
    for k in range(100):
        setattr(m, f"r{k}", el.Resistor())
    assert boxes(m.diagram()) == {"r*"}


def test_each_domain_has_a_colour_of_its_own():
    class Air(ac.Port, domain="air", color="teal"):
        p = ac.Across("Pa")
        q = ac.Through("m^3/s")

    m = workloads.motor()
    m.hose, m.fan = Hose(), ac.System()
    m.fan.outlet = Air()
    colors = legend(m.diagram())
    names = ["electrical", "rotational", "thermal", "Pipe", "air"]
    assert len({colors[name] for name in names}) == len(names)
    assert colors["air"] == to_hex("teal")
    assert legend(circuit().diagram())["electrical"] == colors["electrical"]


@pytest.mark.parametrize("name", ["dc_motor", "electric_vehicle", "slider_crank"])
def test_no_texts_overlap_or_leave_the_page(name):
    figure = runpy.run_path(str(EXAMPLES / f"{name}.py"))["model"].diagram(expand="*")
    figure.canvas.draw()
    places = [each.get_window_extent() for each in [*figure.axes[0].texts, figure.axes[0].legend_]]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(places, 2))
    assert all(figure.bbox.contains(*corner) for each in places for corner in each.get_points())


def test_wires_reach_their_boxes_and_meet_others_only_to_cross():
    _, shown, wires = fold_topology(flat_of(ac.compile(workloads.buck())).topology, [])
    layout, steps = lay_out(shown, wires, [8] * len(shown)), []
    for wire, route in zip(wires, layout.routes, strict=True):
        net = nx.Graph(s for b in route.branches for s in itertools.pairwise(b) if s[0] != s[1])
        assert nx.is_tree(net)
        for (box, _), ((x, y), _) in zip(wire.terminals, route.stubs, strict=True):
            frame = layout.rectangles[box]
            assert net.degree((x, y)) == 1
            assert (
                max(abs(x - frame.x) - frame.half_width, abs(y - frame.y) - frame.half_height) == 0
            )
        steps.append(net)
    for a, b in itertools.combinations(steps, 2):
        for point in set(a) & set(b):
            directions = [{other[0] == point[0] for other in net[point]} for net in (a, b)]
            assert directions in ([{True}, {False}], [{False}, {True}])


def test_the_svg_is_repeatable_and_keeps_names_as_text():
    m = circuit()
    m.spare = {"$x_$ <b>": el.Ground()}
    flat = flat_of(ac.compile(m))
    svg = render_svg(fold_topology(flat.topology))
    assert svg == render_svg(fold_topology(flat.topology))
    assert "spare[$x_$ <b>]" in ElementTree.fromstring(svg).itertext()
    assert plt.get_fignums() == []


def test_a_modeller_may_take_the_names_graph_and_diagram():
    class Plotter(el.Resistor):
        graph = ac.Parameter(default=2)

    m = circuit(ac.Variants({"plain": el.Resistor(R=1), "own": Plotter(R=1)}, default="own"))
    m.diagram = el.Ground()
    m.load.graph = 5
    assert ac.simulate(m, 1).final[m.load.graph] == 5
    assert "diagram" in m.graph()
    assert "diagram" in boxes(ac.compile(m).diagram())
    with pytest.raises(ac.ModelError, match="no parameter 'graph'"):
        m.ground.graph = 3


@pytest.mark.parametrize(
    ("words", "file", "mark"),
    [
        (["MODEL", "--diagram"], "dc_motor_diagram.png", b"PNG"),
        (["--diagram", "MODEL"], "dc_motor_diagram.png", b"PNG"),
        (["MODEL", "--diagram", "a.svg", "--expand", "*"], "a.svg", b"<svg"),
        (["--diagram", "a.pdf", "MODEL"], "a.pdf", b"%PDF"),
    ],
)
def test_check_writes_the_diagram(words, file, mark):
    assert main(["check", *(w.replace("MODEL", str(EXAMPLES / "dc_motor.py")) for w in words)]) == 0
    assert mark in Path(file).read_bytes()[:300]


def test_check_draws_a_model_that_does_not_compile(capsys):
    lines = ["import workloads", "model = workloads.motor()"]
    Path("bad.py").write_text("\n".join([*lines, "model.connect(model.supply.p, model.supply.n)"]))
    assert main(["check", "bad.py", "--diagram"]) == 1
    assert Path("bad_diagram.png").exists()
    assert main(["check", "bad.py", "--diagram", "a.txt"]) == 1
    assert "must end in .png" in capsys.readouterr().err


def test_check_draws_a_model_whose_equations_are_wrong(capsys):
    source = """
import acausal as ac
class Wrong(ac.Component):
    x, v = ac.Variable("m"), ac.Variable("V")
    def equations(self):
        yield self.x == self.v
model = Wrong()
"""
    Path("wrong.py").write_text(source)
    assert main(["check", "wrong.py", "--diagram", "a.svg"]) == 1
    assert Path("a.svg").exists() and "units" in capsys.readouterr().err
