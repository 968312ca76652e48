"""How things show in IPython, and what its Tab key completes."""

import inspect
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
import workloads
from acausal.components import blocks, multibody
from acausal.components import electrical as el
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import acausal as ac
from acausal import components

MARKUP = "<script>&$x_$"


class Marked(ac.Component):
    """<script>"""

    k = ac.Parameter("1/s", default=2, doc=MARKUP)
    label = ac.Option(default=MARKUP)
    x = ac.Variable(start=1)

    def equations(self):
        yield ac.der(self.x) == -self.k * self.x
        yield ac.when(ac.time > 0.5, ac.terminate(MARKUP))


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("ipython"), Config()
    config.HistoryManager.enabled = False
    m = workloads.motor()
    m.supply.v = blocks.Step(height=24)
    m.lamp = ac.Variants({"a": el.Ground(), "b": el.Ground()})
    result = ac.simulate(m, 1)
    result.save(folder / "run.csv", "rotor.w")
    names = {"m": m, "result": result, "el": el, "Marked": Marked, "model": ac.compile(m)}
    names |= {
        "op": ac.steady_state(m),
        "stepper": ac.Stepper(m),
        "data": ac.read(folder / "run.csv"),
    }
    names["kept"] = ac.simulate(m, 1, outputs=["rotor.w"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(InteractiveShell, "init_sys_modules", lambda self: None)  # keeps __main__
        yield InteractiveShell.instance(config=config, ipython_dir=str(folder), user_ns=names)
    InteractiveShell.clear_instance()


def shown(shell, value):
    """The text for a terminal, and the rows of the HTML, which must be well formed."""
    formats = shell.display_formatter.format(value)[0]
    page = ElementTree.fromstring(formats["text/html"])
    tags = {node.tag for node in page.iter()}
    assert tags <= {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
    return formats["text/plain"], [[cell.text for cell in row] for row in page.iter("tr")]


@pytest.mark.parametrize(
    ("source", "row"),
    [
        ("m", ["coil", "Inductor(L=0.001)"]),
        ("m.winding", ["R", "parameter", "0.5", "ohm", "resistance at T_ref"]),
        ("m.winding.p", ["v", "across", "V", "potential"]),
        ("m.winding.R", ["parameter", "0.5", "ohm", "resistance at T_ref"]),
        ("m.lamp", ["a", "Ground()", "yes"]),
        ("m.lamp.p.v", ["across", "V", "potential"]),
        ("model", ["lamp", "Ground", "a", "electrical"]),
    ],
)
def test_parts_and_models_show_their_contents(shell, source, row):
    text, rows = shown(shell, shell.ev(source))
    assert row in rows
    assert " ".join(row) in " ".join(text.split())


def test_results_and_files_show_their_values(shell):
    w = shell.ev("result")["rotor.w"]
    for source in "result", "data":
        row = next(row for row in shown(shell, shell.ev(source))[1] if row[0] == "rotor.w")
        assert row[1] == "rad/s"
        assert list(map(float, row[2:])) == pytest.approx([w[0], w[-1], w.min(), w.max()], 1e-5)
    assert ["rotor.w", f"{w[-1]:.7g}", "rad/s"] in shown(shell, shell.ev("result.final"))[1]
    assert pickle.loads(pickle.dumps(shell.ev("result"))).final["rotor.w"] == w[-1]


def test_a_table_shows_its_grid(shell):
    rows = shown(shell, ac.Table([[0, 1], [5, 6, 7]], [[1, 2, 3], [4, 5, 6]]))[1]
    assert rows[-3:] == [["axis 0 \\ axis 1", "5", "6", "7"], [*"0123"], [*"1456"]]


def test_what_users_wrote_stays_text(shell):
    m = ac.System(MARKUP)
    m.part = {MARKUP: Marked()}
    table, result = ac.Table([0, 1], [0, 1], name=MARKUP), ac.simulate(m, 1)
    for each in m, m.part[MARKUP], m.part[MARKUP].k, ac.compile(m), result, result.final, table:
        assert MARKUP in shown(shell, each)[0]


def test_large_things_show_briefly(shell):
    m = workloads.ladder(3000)
    result, axis = ac.simulate(m, 0.01, times=2), np.arange(300)
    for k in range(500):
        setattr(m, f"ground{k}", el.Ground())
    wide = blocks.Sum(k=list(range(2000)))
    for each in m, result, result.final, wide, ac.Table([axis, axis], np.eye(300)):
        assert len(each._repr_html_()) < 10_000 and len(repr(each)) < 2_000
    assert {"c[3].v", "source.v"} <= set(completions := result._ipython_key_completions_())
    assert len(completions) < 1_000


def test_every_library_part_has_a_signature_and_a_card(shell):
    modules = [getattr(components, name) for name in components.__all__]
    found = {getattr(module, name) for module in modules for name in module.__all__}
    for cls in [c for c in found if inspect.isclass(c) and issubclass(c, ac.Component)]:
        assert "initial" in inspect.signature(cls).parameters
        if cls.build is ac.Component.build and cls.__init__ is ac.Component.__init__:
            assert cls.__name__ in shown(shell, cls())[0]
    assert {"m", "r_CM", "angles_start"} <= inspect.signature(multibody.Body).parameters.keys()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ('result["ro', "rotor.w"),
        ('result["winding.', "winding.R"),
        ('result.final["ro', "rotor.w"),
        ('kept["ro', "rotor.w"),
        ('op["cop', "copper.T"),
        ('stepper["cop', "copper.T"),
        ('data["ro', "rotor.w"),
        ("m.ro", "rotor"),
        ("m.rotor.", "flange_a"),
        ("m.rotor.flange_a.", "tau"),
        ("m.supply.v.h", "height"),
        ("m.lamp.", "p"),
        ("el.Resistor(al", "alpha="),
        ("Marked(la", "label="),
    ],
)
def test_tab_completes(shell, typed, expected):
    with provisionalcompleter():
        assert expected in [each.text for each in shell.Completer.completions(typed, len(typed))]
