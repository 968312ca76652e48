"""Studies describe the solution between its output times, and their default times show it."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import rotational as rot
from helpers import assert_names, both_solvers, circuit, dae, message_of, rc, system

import acausal as ac
from acausal.simulation import memory

any_times = pytest.mark.parametrize("times", [None, 501])
EVEN = np.linspace(0, 1, 501)


def motor(coil=None):
    """Its inrush is over long before the first of 501 even times in 600 s."""
    return system(
        "supply.p winding.p", "winding.n coil.p", "coil.n emf.p", "emf.n supply.n ground.p",
        "emf.flange rotor.flange_a", "rotor.flange_b friction.flange_a",
        "friction.flange_b housing.flange",
        supply=el.VoltageSource(v=24), winding=el.Resistor(R=0.5), ground=el.Ground(),
        coil=coil or el.Inductor(L=1e-3), emf=el.RotationalEMF(k=0.05), rotor=rot.Inertia(J=3e-4),
        friction=rot.Damper(d=5e-4), housing=rot.Fixed(),
    )  # fmt: skip


def inrush(t, R=0.5, L=1e-3, J=3e-4, d=5e-4):
    """The current of that motor, from the eigenvalues of its two equations."""
    A = np.array([[-R / L, -0.05 / L], [0.05 / J, -d / J]])
    rest = -np.linalg.solve(A, [24 / L, 0])
    rates, modes = np.linalg.eig(A)
    weights = modes[0] * np.linalg.solve(modes, -rest)
    return rest[0] + (weights @ np.exp(rates[:, None] * t)).real


FINE = np.append(0, np.geomspace(1e-7, 600, 40_000))


def charging():
    """y jumps to 1 at t0, and x follows it within a millisecond."""

    def equations(s):
        yield s.y == ac.where(ac.time < s.t0, 0, 1)
        yield 1e-3 * ac.der(s.x) == s.y - s.x

    return dae(equations, x=0.0, y=None, t0=ac.Parameter(default=0.5))


def ball(*actions):
    def equations(s):
        yield ac.der(s.h) == s.v
        yield ac.der(s.v) == -10
        yield ac.when(s.h < 0, *(actions or [ac.assign(s.v, -0.9 * s.v)]))

    return dae(equations, h=1.0, v=0.0)


def assert_resolves(t, values, exact, probes):
    true = exact(probes)
    assert (np.diff(t) > 0).all()
    assert np.isin(np.linspace(t[0], t[-1], 501), t).all()
    assert abs(np.interp(probes, t, values) - true).max() < 1e-3 * np.ptp(true)


def test_the_times_of_a_sweep_resolve_every_run():
    coils = np.geomspace(1e-4, 2e-2, 12)
    runs = ac.sweep(motor(), 600, {"coil.L": coils}, outputs="coil.i")
    for L, current in zip(coils, runs["coil.i"], strict=True):
        assert_resolves(runs.t, current, lambda t, L=L: inrush(t, L=L), FINE)
        assert abs(current - inrush(runs.t, L=L)).max() < 2e-4 * current.max()


def test_like_runs_share_their_times_and_smooth_ones_keep_the_even_ones():
    model = ac.compile(motor())
    few, many = (
        len(ac.sweep(model, 600, {"winding.R": np.linspace(0.4, 0.6, n)}, outputs="coil.i").t)
        for n in (10, 100)
    )
    assert 501 < few <= many < 1.2 * few
    assert np.array_equal(ac.sweep(rc(), 1, {"r.R": [0.5, 1, 2]}).t, EVEN)


def test_each_run_has_its_own_jump_at_its_own_instant(tmp_path):
    instants = np.append(np.random.default_rng(1).uniform(0.1, 0.9, 30), 0.5)
    runs = ac.sweep(charging(), 1, {"t0": instants})
    probes = np.concatenate([np.linspace(0, 1, 30_001)[1:] - 1e-7, instants - 1e-13, instants])
    for t0, (x, y) in zip(instants, runs["*"], strict=True):
        assert_resolves(runs.t, y, lambda t, t0=t0: 1.0 * (t >= t0), probes)
        assert_resolves(
            runs.t, x, lambda t, t0=t0: -np.expm1(-np.maximum(t - t0, 0) / 1e-3), probes
        )
        assert set(y) == {0, 1} and not x[runs.t < t0].any()
    runs.save(tmp_path / "runs.npz")
    assert np.array_equal(ac.read(tmp_path / "runs.npz")["x"], runs["x"].ravel())
    assert np.array_equal(pickle.loads(pickle.dumps(runs))["x"], runs["x"])


def test_corners_at_many_times_need_no_time_each():
    model, heights = ac.compile(ball()), np.linspace(0.01, 0.02, 150)
    runs = ac.sweep(model, 0.6, {"initial(h)": heights}, outputs="h")
    bounces = sum(runs.result(k).stats.events for k in range(0, 150, 10)) * 10
    assert bounces > 1_000
    for k in (0, 77, 149):
        probes = np.linspace(0, 0.6, 20_000)
        true = ac.simulate(model, 0.6, initial={"h": heights[k]}, times=probes)["h"]
        assert_resolves(runs.t, runs["h"][k], lambda _, true=true: true, probes)
    assert len(runs.t) < 501 + 4 * bounces


def test_the_curve_of_a_run_goes_up_to_its_end():
    runs = ac.sweep(ball(ac.terminate("down")), 600, {"initial(h)": [1, 5]})
    assert np.nanmin(runs["v"], axis=1) == pytest.approx([-np.sqrt(20), -10], rel=1e-3)
    assert np.isnan(runs["v"][0, runs.t > runs.ends[0]]).all()


def test_a_study_that_cannot_fit_is_refused_early(monkeypatch):
    made = []
    note = ac.external(lambda f: made.append(f) or f)
    model = dae(lambda s: [s.y == ac.sin(note(s.f) * ac.time)], y=None, f=ac.Parameter(default=1))
    monkeypatch.setattr(memory, "_find_limit", lambda: 5e6)
    text = message_of(lambda: ac.sweep(model, 1, {"f": np.linspace(2e3, 3e3, 150)}))
    assert_names(text, "outputs=", "times=")
    assert len(set(made)) < 20
    text = message_of(lambda: ac.sweep(charging(), 1, {"t0": np.linspace(0.1, 0.9, 500) + 1e-4}))
    assert_names(text, "outputs=", "times=")


@any_times
def test_the_statistics_of_a_sweep(times):
    source = el.VoltageSource(v=325 * ac.sin(100 * np.pi * ac.time))
    mains = circuit(source=(source, 1, 0), r=(el.Resistor(R=100), 1, 0))
    runs = ac.sweep(mains, 10, {"r.R": [100, 50]}, outputs=["r.i", "r.v"], times=times)
    peaks, half = np.array([3.25, 6.5]), {"start": "20 ms", "stop": 0.03}
    assert runs.max("r.i") == pytest.approx(peaks, rel=1e-5)
    assert runs.min("r.i") == pytest.approx(-peaks, rel=1e-5)
    assert runs.peak_to_peak("r.i") == pytest.approx(2 * peaks, rel=1e-5)
    assert runs.rms("r.i") == pytest.approx(peaks / np.sqrt(2), rel=1e-5)
    assert runs.mean("r.i", **half) == pytest.approx(peaks * 2 / np.pi, rel=1e-5)
    assert runs.integral("r.i", **half) == pytest.approx(peaks * 0.02 / np.pi, rel=1e-5)
    assert runs.max("r.*") == pytest.approx(np.array([[3.25, 325], [6.5, 325]]), rel=1e-5)
    assert_names(message_of(lambda: runs.max("r.i", stop=11)), "stop=11", "10 s")
    assert_names(message_of(lambda: runs.max("source.i")), "outputs=")


@any_times
def test_the_statistics_of_runs_that_end_early(times):
    def equations(s):
        yield ac.der(s.x) == s.k
        yield ac.when(s.x > 1, ac.terminate("full"))
        yield ac.require(s.x > -1, "empty")

    model = dae(equations, x=0.0, k=ac.Parameter(default=1, max=9))
    with pytest.warns(ac.ModelWarning, match="2 of 4 runs failed"):
        runs = ac.sweep(model, 1, {"k": [0.5, 4, -2, 10]}, times=times)
    for found, expected in [
        (runs.max("x"), [0.5, 1, np.nan, np.nan]),
        (runs.mean("x"), [0.25, 0.5, np.nan, np.nan]),
        (runs.integral("x"), [0.25, 0.125, np.nan, np.nan]),
        (runs.mean("x", stop=0.4), [0.1, 0.5, -0.4, np.nan]),
        (runs.min("x", start=0.3, stop=0.4), [0.15, np.nan, -0.8, np.nan]),
    ]:
        assert found == pytest.approx(expected, rel=1e-5, nan_ok=True)
    steady = ac.sweep(rc(), "steady", {"r.R": [1, 2]})
    assert_names(message_of(lambda: steady.max("c.v")), "Steady states")


@any_times
def test_statistics_outlive_the_processes_that_made_the_runs(times):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        runs = ac.sweep(motor(), 600, {"coil.L": [1e-3, 2e-2]}, times=times, executor=pool)
    peaks = [inrush(FINE, L=L).max() for L in (1e-3, 2e-2)]
    assert runs.max("coil.i") == pytest.approx(peaks, rel=1e-4)
    assert runs.max("coil.i", stop=1) == pytest.approx(peaks, rel=1e-4)


@any_times
def test_ever_sees_the_inrush(times):
    uncertain, options = {"winding.R": ac.Normal(0.5, 0.02)}, {"samples": 32, "times": times}
    u = ac.propagate(motor(), 600, uncertain, method="monte-carlo", **options)
    peaks = np.array([inrush(FINE, R=R).max() for R in u.samples["winding.R"]])
    assert u.probability("coil.i", above=20, ever=True) == 1
    assert u.probability("coil.i", above=44, ever=True) == (peaks > 44).mean() > 0.2
    assert u.probability("coil.i", above=30, below=30.001, ever=True) == 1


@any_times
def test_ever_tells_a_jump_from_a_passage_and_a_bounce_from_a_fall(times):
    options = {"method": "monte-carlo", "samples": 4, "times": times}
    u = ac.propagate(charging(), 1, {"t0": ac.Uniform(0.2, 0.8)}, **options)
    assert list(u.probability("*", above=0.4, below=0.4001, ever=True)) == [1, 0]
    u = ac.propagate(ball(), 2, {"initial(h)": ac.Uniform(1, 2)}, **options)
    assert u.probability("h", below=0, ever=True) == 0
    assert u.probability("h", below=1e-4, ever=True) == 1


@pytest.mark.parametrize("method", ["linear", "monte-carlo"])
def test_a_small_spread_is_resolved_through_the_inrush(method):
    uncertain = {"winding.R": ac.Normal(0.5, 0.002)}
    u = ac.propagate(motor(), 600, uncertain, outputs="coil.i", method=method, samples=64)
    std = abs(inrush(u.t, R=0.502) - inrush(u.t, R=0.498)) / 2
    assert_resolves(u.t, u.mean["coil.i"], inrush, FINE)
    assert abs(u.std["coil.i"] - std).max() < 0.03 * std.max()
    assert u.band("coil.i")[1].shape == u.probability("coil.i", above=20).shape == u.t.shape
    assert u.final.std["coil.i"] == u.std["coil.i"][-1]


def test_first_order_does_not_doubt_a_jump_that_stays_where_it_is():
    model = rc(v=ac.where(ac.time < 0.3001, 0, 1))
    u = ac.propagate(model, 1, {"r.R": ac.Normal(1, 0.01)}, outputs="r.i")
    assert u.std["r.i"].max() == pytest.approx(0.01, rel=1e-4)


@any_times
@both_solvers
def test_the_ranking_sees_the_inrush(times, solver):
    nominal = {"R": 0.5, "L": 1e-3, "J": 3e-4, "d": 5e-4}
    wrt = ["winding.R", "coil.L", "rotor.J", "friction.d"]
    s = ac.sensitivity(motor(), 600, wrt=wrt, outputs="coil.i", times=times, solver=solver)
    assert [path for path, _ in s.ranking("coil.i")] == wrt
    for (path, effect), (name, value) in zip(s.ranking("coil.i"), nominal.items(), strict=True):

        def slope(t, name=name, value=value):
            up, down = (inrush(t, **{name: value * (1 + h)}) for h in (1e-5, -1e-5))
            return (up - down) / (2e-5 * value)

        assert effect == pytest.approx(value * abs(slope(FINE)).max() / inrush(FINE).max(), 2e-3)
        if times is None:
            assert_resolves(s.t, s["coil.i", path], slope, FINE)
    assert len(s.t) == 501 if times else len(s.t) < 800


def test_a_sensitivity_is_resolved_where_its_output_stands_still():
    def equations(s):
        yield s.y == s.a * ac.sin(100 * np.pi * ac.time)

    s = ac.sensitivity(dae(equations, y=None, a=ac.Parameter(default=0)), 10, wrt="a", outputs="y")
    probes = np.random.default_rng(0).uniform(0, 10, 100_000)
    assert_resolves(s.t, s["y", "a"], lambda t: np.sin(100 * np.pi * t), probes)
    assert np.array_equal(ac.sensitivity(rc(), 1, wrt=["r.R", "c.C"], outputs="*").t, EVEN)


def test_differences_of_runs_leave_out_the_jump_that_they_shift():
    def equations(s):
        yield ac.der(s.x) + s.k * ac.der(s.z) == 2
        yield s.k * ac.der(s.x) + s.k**2 * ac.der(s.z) == s.w
        yield s.z == ac.time
        yield s.y == s.x + ac.where(s.x > 0.5001, 1, 0)

    model = dae(equations, x=0.0, z=None, w=None, y=None, k=ac.Parameter(default=1))
    s = ac.sensitivity(model, 1, wrt="k", outputs="y")
    assert abs(s["y", "k"] + s.t).max() < 1e-3


@any_times
def test_a_comparison_sees_the_inrush(times):
    coil = ac.Variants({"large": el.Inductor(L=2e-2), "small": el.Inductor(L=1e-3)})
    report = ac.compare(motor(coil), 600, outputs="winding.i", times=times)
    gap = abs(inrush(FINE, L=2e-2) - inrush(FINE)).max() / inrush(FINE).max()
    assert report.runs[1].error == pytest.approx(gap, rel=1e-3)
    assert report.cheapest(0.02) == {"coil": "small"}


def trigger(level=0.5, idle=0.0, event=True):
    """y jumps when x = exp(-t) passes the level. The idle state only changes the steps."""

    def equations(s):
        yield ac.der(s.x) == -s.x
        yield ac.der(s.other) == idle * ac.cos(idle * ac.time)
        jump = ac.where(s.x < level, 1, 0)
        yield s.y == (jump if event else ac.no_event(jump))

    return dae(equations, x=1.0, other=0.0, y=None)


@pytest.mark.parametrize("event", [True, False])
def test_a_comparison_tells_the_solvers_shift_of_a_jump_from_a_real_one(event):
    levels = {"same": trigger(idle=40, event=event), "late": trigger(0.4999, event=event)}
    model = system(part=ac.Variants(levels | {"true": trigger(event=event)}))
    errors = [run.errors for run in ac.compare(model, 2, outputs=["part.y", "part.x"]).runs]
    assert [each["part.y"] for each in errors] == [0, 0, 1]
    assert errors[1]["part.x"] < 1e-5


def test_a_comparison_sees_ripple_that_keeps_step_with_the_even_times():
    def level(ripple):
        return dae(lambda s: [s.y == ac.time + ripple * ac.sin(1000 * np.pi * ac.time)], y=None)

    model = system(part=ac.Variants({"plain": level(0), "rippled": level(1e-4)}))
    assert ac.compare(model, 1, outputs="part.y").runs[1].error == pytest.approx(1e-4, rel=0.02)


@any_times
def test_verify_sees_the_error_of_the_inrush(times):
    found = ac.verify(motor(), 600, outputs="coil.i", rtol=1e-4, times=times)
    true = abs(ac.simulate(motor(), 600, rtol=1e-4, times=FINE)["coil.i"] - inrush(FINE)).max()
    assert found.trusted and np.array_equal(found.reference.t, found.t)
    assert found.error["coil.i"] == pytest.approx(true, rel=0.2)
    assert found.relative_error["coil.i"] == pytest.approx(true / inrush(FINE).max(), rel=0.2)


@pytest.mark.parametrize("model", [charging(), trigger(), trigger(event=False)])
def test_verify_takes_no_jump_for_an_error(model):
    found = ac.verify(model, 1, outputs=["x", "y"], tol=1e-4)
    assert found.passed and found.error["y"] == 0
    assert "same side" not in str(found)


def test_verify_takes_no_small_step_of_a_staircase_for_an_error():
    def equations(s):
        yield ac.der(s.x) == 3000 * (1 + s.x / 3e4)
        yield ac.when(s.x > s.n + 1, ac.assign(s.n, s.n + 1))

    found = ac.verify(dae(equations, x=0.0, n=ac.Discrete(start=0)), 1)
    assert found.error["n"] == 0 and found.result.stats.events > 3000


def test_a_kink_at_an_event_leaves_no_spike_in_a_sensitivity():
    def equations(s):
        yield ac.der(s.x) == s.k
        yield s.y == ac.where(s.x < 0.5001, ac.maximum(s.x, 100 * s.x - 99 * 0.5001), s.x)

    s = ac.sensitivity(
        dae(equations, x=0.0, y=None, k=ac.Parameter(default=1)), 1, wrt="k", outputs="y"
    )
    assert abs(s["y", "k"] - s.t).max() < 1e-3


def test_repeated_runs_have_the_conditions_that_the_sweep_had():
    initial = {"c.v": 5}
    runs = ac.sweep(rc(), 1, {"r.R": [1, 2]}, initial=initial, times=[1])
    initial["c.v"] = 9
    assert runs.max("c.v") == pytest.approx(5)


def test_a_jump_at_time_zero_within_the_run():
    runs = ac.sweep(charging(), 1, {"t0": [0]}, start=-1)
    assert np.interp([-1e-9, 0], runs.t, runs["y"][0]).tolist() == [0, 1]
    found = ac.verify(charging(), 1, start=-1, parameters={"t0": 0}, outputs="y")
    assert found.error["y"] == 0
