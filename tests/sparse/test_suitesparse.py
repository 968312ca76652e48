"""CHOLMOD, KLU and AMD against the built-in LU. They skip without scikit-sparse."""

from types import SimpleNamespace

import numpy as np
import pytest
import workloads
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, dae, message_of, rc

import acausal as ac
from acausal.sparse import suitesparse


def needs(name):
    return pytest.mark.skipif(not suitesparse.module(name), reason=f"no sksparse.{name}")


def driven_plate(n):
    """With a source before the mesh and a meter after it, which are not symmetric."""
    m = workloads.plate(n)
    m.oven, m.wall = (
        th.TemperatureSource(T=300 + 50 * ac.sin(ac.time / 90)),
        th.ThermalConductor(G=3),
    )
    m.connect(m.oven.port, m.wall.port_a)
    m.connect(m.wall.port_b, m.cell[-1][0].port)
    m.meter = dae(lambda s: [ac.der(s.dose) == s.u], dose=0, u=ac.Input())
    m.meter.u = m.cell[1][1].T
    return m


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=needs(n)) for n in ("cholmod", "klu", "amd")]
)
@pytest.mark.parametrize("build", [driven_plate, workloads.plate])
def test_the_results_agree(name, build):
    model = ac.compile(build(12))
    options = {"times": 501, "rtol": 1e-9}
    own, other = (ac.simulate(model, 500, linear_solver=each, **options) for each in ("auto", name))
    assert (own.stats.linear_solver, other.stats.linear_solver) == ("builtin", name)
    for path in model.states:
        assert_follows(other[path], own[path], 1e-7)
    assert ac.simulate(model, 1).stats.linear_solver == "builtin"


@needs("cholmod")
def test_a_solid_mesh_goes_to_cholmod_by_itself():
    model, path = ac.compile(workloads.cube(18)), "cell[0].T"
    other, own = (
        ac.simulate(model, 0.02, outputs=path, linear_solver=n) for n in ("auto", "builtin")
    )
    assert (other.stats.linear_solver, own.stats.linear_solver) == ("cholmod", "builtin")
    assert_follows(other[path], own[path], 1e-6)
    assert np.isfinite(ac.sensitivity(model, 1e-5, wrt="heater.Q_flow", outputs=path).matrix).all()
    assert ac.simulate(workloads.plate(60), 0.01, times=2).stats.linear_solver == "builtin"


@needs("cholmod")
def test_a_matrix_that_is_not_symmetric_goes_to_the_builtin_lu():
    model = ac.compile(workloads.line(5))
    with pytest.warns(ac.ModelWarning, match="was not used"):
        result = ac.simulate(model, 5, linear_solver="cholmod")
    assert_follows(result["load.v"], ac.simulate(model, 5)["load.v"], 1e-12)


def with_chains(parts, cells):
    """From each of these cells of a cube, conductors lead to capacities, a wall or cell 3."""
    m = workloads.cube(4)
    m.more = []
    for cell in cells:
        port = m.cell[cell].port
        for place, part in enumerate(parts.split()):
            if part in ("G", "weld"):
                m.more.append(link := th.ThermalConductor(G=1e8 if part == "weld" else 2 + place))
                m.connect(port, link.port_a)
                port = link.port_b
            elif part == "cell":
                m.connect(port, m.cell[3].port)
            else:
                is_wall = part == "wall"
                end = th.TemperatureSource(T=310) if is_wall else th.HeatCapacitor(C=5)
                m.more.append(end)
                m.connect(port, end.port)
    return m


@needs("cholmod")
@pytest.mark.parametrize(
    ("parts", "cells"),
    [
        ("G C", [63]),
        ("G C", [63, 63, 0]),
        ("G C", range(64)),
        ("G C G C", [21]),
        ("G G C", range(64)),
        ("G G wall", range(16)),
        ("G G G cell", [63, 40]),
        ("weld cell", [63]),
    ],
)
def test_parts_in_series_leave_a_mesh_symmetric(parts, cells):
    model = ac.compile(with_chains(parts, cells))
    options = {"solver": "bdf", "rtol": 1e-9, "times": 501}
    own, other = (ac.simulate(model, 50, linear_solver=n, **options) for n in ("auto", "cholmod"))
    assert (own.stats.linear_solver, other.stats.linear_solver) == ("builtin", "cholmod")
    assert_follows(other["*.T"], own["*.T"], 1e-7)

    def count_steps(name, factor):
        nearby = options | {"rtol": factor * options["rtol"]}
        return ac.simulate(model, 50, linear_solver=name, **nearby).stats.steps

    # Inexact solves would cost steps in every run. The rounding of a weld's heat flow does so by
    # chance in half of the runs, with either solver. So there the best of many runs counts.
    factors = np.linspace(1, 1.3, 31 if "weld" in parts else 1)
    fewest, own_fewest = (min(count_steps(n, f) for f in factors) for n in ("cholmod", "builtin"))
    assert fewest < 1.1 * own_fewest


@pytest.mark.parametrize("name", ["builtin", "cholmod", "klu", "amd"])
def test_a_model_without_unknowns_needs_no_library(monkeypatch, name):
    monkeypatch.setattr(suitesparse, "module", lambda name: SimpleNamespace())
    result = ac.simulate(dae(lambda s: [s.y == ac.sin(ac.time)], y=None), 1, linear_solver=name)
    assert_follows(result["y"], np.sin(result.t), 1e-14)
    assert result.stats.linear_solver == name


@needs("cholmod")
@pytest.mark.parametrize("method", ["_solve", "_factor"])
@pytest.mark.parametrize("count", range(8, 14))
def test_ctrl_c_passes_through_the_library(monkeypatch, method, count):
    model = ac.compile(driven_plate(5))
    whole = ac.simulate(model, 2000, linear_solver="cholmod", times="steps")
    work, calls = getattr(suitesparse.SuiteSparseSolver, method), []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == count:
            raise KeyboardInterrupt
        work(*arguments)

    monkeypatch.setattr(suitesparse.SuiteSparseSolver, method, interrupted)
    with pytest.raises(ac.Interrupted) as caught:
        ac.simulate(model, 2000, linear_solver="cholmod", times="steps")
    so_far = caught.value.result
    assert len(calls) == count
    assert_follows(so_far["*.T"], whole["*.T"][:, : len(so_far.t)], 1e-9)


@pytest.mark.parametrize(
    ("build", "stop", "path"),
    [(workloads.buck, 2e-4, "load.v"), (lambda: workloads.chain(3), 1, "body[2].frame_a.r_0[0]")],
)
@pytest.mark.parametrize("solver", ["bdf", "radau"])
def test_another_order_serves_every_method(monkeypatch, build, stop, path, solver):
    """Where AMD is missing, a random order stands in for it."""
    installed, patterns = suitesparse.module("amd"), []

    def amd(pattern):
        patterns.append(pattern)
        shuffled = np.random.default_rng(0).permutation(pattern.shape[0])
        return installed.amd(pattern) if installed else shuffled

    monkeypatch.setattr(suitesparse, "module", lambda name: SimpleNamespace(amd=amd))
    model, options = ac.compile(build()), {"solver": solver, "rtol": 1e-9, "times": 501}
    own = ac.simulate(model, stop, **options)
    assert not patterns
    other = ac.simulate(model, stop, linear_solver="amd", **options)
    assert patterns
    assert (other.stats.linear_solver, other.stats.solver) == ("amd", solver)
    assert_follows(other[path], own[path], 1e-7)


def test_without_it_the_option_says_what_to_install(monkeypatch):
    monkeypatch.setattr(suitesparse, "module", lambda name: None)
    message = message_of(lambda: ac.simulate(rc(), 1, linear_solver="cholmod"))
    assert_names(message, "scikit-sparse", "[suitesparse]")
    assert "'cholmod'" in message_of(lambda: ac.simulate(rc(), 1, linear_solver="colmod"))
