"""The benchmark models give their known values, and agree with hand-written equations."""

import numpy as np
import pytest
import workloads
from acausal.components import electrical as el
from helpers import assert_follows
from peers import equations, scipy_ivp

import acausal as ac
from acausal.compiler.structure import stamping
from acausal.simulation.model import programs_of
from acausal.simulation.result import recording_of


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_final_values(name):
    workload = workloads.WORKLOADS[name]
    result = ac.simulate(workload.system(), workload.stop, outputs=list(workload.final))
    for path, value in workload.final.items():
        assert result.final[path] == pytest.approx(value, rel=2e-5)


@pytest.mark.parametrize(
    ("name", "arguments", "stop", "outputs"),
    [
        ("motor", (), 600, ["load.w", "copper.T"]),
        ("line", (10,), 5, ["load.v"]),
        ("ladder", (50,), 1, ["c[49].v"]),
        ("plate", (5,), 2000, ["cell[0][0].T", "cell[4][4].T"]),
    ],
)
def test_trajectories_agree_with_scipy(name, arguments, stop, outputs):
    result = ac.simulate(getattr(workloads, name)(*arguments), stop, rtol=1e-8)
    expected = scipy_ivp.solve(getattr(equations, name)(*arguments), result.t, "BDF", 1e-10, 1e-12)
    for path, line in zip(outputs, expected, strict=True):
        assert_follows(result[path], line, 1e-6)


def shapes(model):
    return [batch.template for batch in programs_of(ac.compile(model)).default[0].system.batches]


@pytest.mark.parametrize("build", [workloads.ladder, workloads.line])
def test_the_code_does_not_depend_on_the_size(build):
    assert shapes(build(100)) == shapes(build(3000))


def test_own_parts_reduce_like_the_librarys():
    class Resistor(el.OnePort):
        R = ac.Parameter("ohm")

        def equations(self):
            yield from super().equations()
            yield self.v == self.R * self.i

    class Capacitor(ac.Component):
        p, n = el.Pin(), el.Pin()
        C = ac.Parameter("F")

        def equations(self):
            yield self.p.i == self.C * ac.der(self.p.v - self.n.v)
            yield self.p.i + self.n.i == 0

    own = ac.compile(workloads.ladder(200, Resistor, Capacitor))
    library = ac.compile(workloads.ladder(200))
    assert (
        programs_of(own).default[0].system.row_count
        == programs_of(library).default[0].system.row_count
    )
    results = [ac.simulate(model, 1)["c[199].p.v"] for model in (own, library)]
    np.testing.assert_allclose(*results, atol=1e-6)


def test_a_line_is_the_same_without_its_inner_nodes(monkeypatch):
    def run():
        model = ac.compile(workloads.line(40))
        return ac.simulate(
            model, 3, times=501, rtol=1e-9, parameters={"r[7].R": 0.3, "l[7].L": 0.1}
        )

    condensed = run()
    monkeypatch.setattr(stamping, "_MIN_CONDENSED", 1000)
    whole = run()
    assert (
        recording_of(condensed).program.system.row_count
        <= 82
        < recording_of(whole).program.system.row_count
    )
    for pattern in ("r[*].n.v", "r[*].i", "l[*].v", "c[*].v"):
        assert_follows(condensed[pattern], whole[pattern], 1e-6)
    model = ac.compile(workloads.line(40))
    options = {"wrt": "r[7].R", "outputs": "load.v", "times": 501, "rtol": 1e-9}
    slopes = ac.sensitivity(model, 3, **options)
    monkeypatch.undo()
    own = ac.sensitivity(workloads.line(40), 3, **options)
    assert_follows(own["load.v", "r[7].R"], slopes["load.v", "r[7].R"], 1e-6)
