"""Tables in the native kernels, in index reduction, and under Newton's method."""

import gc
import pickle

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, dae, message_of, system
from scipy.interpolate import CubicSpline, PchipInterpolator
from test_tables import SCIPY, breakpoints, tensor_spline

import acausal as ac
from acausal import der
from acausal.simulation.model import programs_of

T1 = [0, 1, 2], [1, 2, 4]


def inverse(function, wanted):
    low, high = np.full(len(wanted), -1e12), np.full(len(wanted), 1e12)
    for _ in range(100):
        is_below = function(middle := (low + high) / 2) < wanted
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return low


def natively(expression, stop, **options):
    """The values of an expression as the kernel gives them: as the rate of a state."""
    part = dae(lambda s: der(s.y) == expression, y=0)
    result = ac.simulate(part, stop, times=97, rtol=1e-9, **options)
    return result.t, result["der(y)"], result["y"]


@pytest.mark.parametrize("is_equal", [True, False])
@pytest.mark.parametrize("method", SCIPY)
def test_the_kernel_integrates_to_scipys_antiderivative(method, is_equal):
    rng = np.random.default_rng(2)
    x, y = breakpoints(rng, 12, is_equal), rng.normal(size=12)
    table, middle, reach = ac.Table(x, y, method), (x[0] + x[-1]) / 2, 0.49 * np.ptp(x)
    t, _, area = natively(table(middle + reach * ac.sin(ac.time)) * reach * ac.cos(ac.time), 6)
    integral = SCIPY[method](x, y).antiderivative()
    assert_follows(area, integral(middle + reach * np.sin(t)) - integral(middle), 1e-6)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("degree", [1, 3])
def test_the_kernel_gives_values_and_slopes_in_any_dimension(count, degree):
    rng = np.random.default_rng(count)
    axes = [breakpoints(rng, 5, k % 2) for k in range(count)]
    values = rng.normal(size=[5] * count)
    table = ac.Table(axes, values, "linear" if degree == 1 else "spline")

    def path(t):
        return [x.mean() + 0.3 * np.ptp(x) * np.sin((k + 1) * t) for k, x in enumerate(axes)]

    t, _, y = natively(der(table(*path(ac.time))), 2)
    expected = tensor_spline(axes, values, degree)(np.transpose(path(t)))
    assert_follows(y, expected - expected[0], 1e-6)


def across_a_farad(table):
    return circuit(source=(el.VoltageSource(v=table), 1, 0), c=(el.Capacitor(C=1), 1, 0))


def moving_a_mass(table):
    return system("cam.flange mass.flange_a", cam=tr.Position(s=table), mass=tr.Mass(m=2))


@both_solvers
def test_t1_a_linear_table_across_a_capacitor(solver):
    result = ac.simulate(across_a_farad(ac.Table(*T1)), 2, times=[0, 0.5, 1, 1.5], solver=solver)
    assert_follows(result["c.i"], [1, 1, 2, 2], 1e-9)


@pytest.mark.parametrize(
    ("build", "method", "place"),
    [(across_a_farad, "previous", "source.v"), (moving_a_mass, "linear", "cam.s")],
)
def test_t1_a_rough_table_is_named(build, method, place):
    message = message_of(lambda: ac.simulate(build(ac.Table(*T1, method, name="drive")), 2))
    assert_names(message, "'drive'", place, method, "spline")


@both_solvers
@pytest.mark.parametrize("kind", [CubicSpline, PchipInterpolator])
def test_a_cam_accelerates_its_follower(kind, solver):
    x = np.linspace(-2.5, 2.5, 9)
    y, method = np.maximum(np.cos(x), 0), "spline" if kind is CubicSpline else "pchip"

    def equations(s):
        yield der(s.angle) == 2 * ac.cos(ac.time)
        yield s.lift == ac.Table(x, y, method)(s.angle)
        yield der(der(s.lift)) == s.force

    result = ac.simulate(
        dae(equations, angle=0, lift=None, force=None), 6, times=501, solver=solver
    )
    angle, speed, cam = 2 * np.sin(result.t), 2 * np.cos(result.t), kind(x, y)
    force = cam(angle, 2) * speed**2 - cam(angle, 1) * angle
    assert_follows(result["force"][1:], force[1:], 1e-4)


@both_solvers
@pytest.mark.parametrize("smoothing", [None, 0.01])
def test_a_kinked_characteristic_in_a_feedback_loop(smoothing, solver):
    x = np.linspace(-4, 4, 81)
    method = "spline" if smoothing else "linear"
    valve = ac.Table(x, np.clip(x, -1, 1) + 0.02 * x, method, smoothing=smoothing)
    part = dae(lambda s: s.e == 50 * (1.05 * ac.sin(ac.time) - valve(s.e)), e=3.9)
    result = ac.simulate(part, 7, solver=solver)
    assert_follows(result["e"], inverse(lambda e: e / 50 + valve(e), 1.05 * np.sin(result.t)))


def rising_table(rng, has_flats):
    """Its slopes span up to ten decades."""
    x = np.sort([*rng.uniform(-3, 3, rng.integers(3, 12)), -6, 6])
    slopes = 10 ** rng.uniform(rng.choice([-1, -3, -7]), 3, len(x) - 1)
    slopes *= rng.random(len(slopes)) > 0.3 * has_flats
    y = np.append(0, np.cumsum(slopes * np.diff(x)))
    return ac.Table(x, y - np.interp(0, x, y))


@both_solvers
@pytest.mark.filterwarnings("ignore:.*is extrapolated")
@pytest.mark.parametrize("seed", range(12))
def test_random_kinks_never_stall_newton(seed, solver):
    rng = np.random.default_rng(seed)
    steep, flat, other = rising_table(rng, False), rising_table(rng, True), rising_table(rng, False)
    t, gain = np.linspace(0, 7, 141), 10 ** rng.uniform(-1, 4)
    drive, u = 3 * ac.sin(ac.time), 3 * np.sin(t)
    cases = [
        (lambda s: s.x + gain * flat(s.x) == drive, lambda x: x + gain * flat(x) - u),
        (lambda s: steep(s.x) == drive * steep(1), lambda x: steep(x) - u * steep(1)),
        (lambda s: steep(s.x) == other(drive - s.x), lambda x: steep(x) - other(u - x)),
        (
            lambda s: der(flat(s.x)) + der(s.x) == 3 * ac.cos(ac.time),
            lambda x: flat(x) - flat(0) + x - u,
        ),
    ]
    for equation, residual in cases:
        result = ac.simulate(dae(equation, x=0), 7, times=t, solver=solver, rtol=1e-8)
        assert_follows(result["x"], inverse(residual, 0 * t), 1e-4)


@both_solvers
def test_a_kinked_tank_circuit_keeps_its_energy(solver):
    """Here each table is solved for the rate of the other's state."""
    charge = ac.Table([-4, -1, 0.5, 2, 4], [-1, 0, 3, 4, 4.5])
    flux = ac.Table([-9, -1, 1, 9], [-1.8, -1, 1, 1.8])

    def equations(s):
        yield der(charge(s.v)) == -s.i
        yield der(flux(s.i)) == s.v

    def stored(table, x):
        area = SCIPY["linear"](table.axes[0], table.values).antiderivative()
        return x * table(x) - area(x) + area(0)

    result = ac.simulate(dae(equations, v=2.5, i=0), 50, solver=solver, rtol=1e-8)
    assert_follows(stored(charge, result["v"]) + stored(flux, result["i"]), stored(charge, 2.5))


@both_solvers
def test_a_steep_function_of_a_derivative(solver):
    part = dae(lambda s: ac.atan(100 * der(s.x)) == 1.5 * ac.sin(ac.time), x=0)
    result = ac.simulate(part, 7, solver=solver)
    assert_follows(result["der(x)"], np.tan(1.5 * np.sin(result.t)) / 100)


@both_solvers
@pytest.mark.parametrize("outside", ["hold", "periodic"])
def test_the_jumps_of_a_table_of_a_state_are_events(outside, solver):
    stairs = ac.Table([0, 1, 2, 3], [1, 2, 4, 4], "previous", outside)
    result = ac.simulate(dae(lambda s: der(s.x) == stairs(s.x), x=0), 3, solver=solver)
    times = [1, 1.5, 1.75] + [2.75] * (outside == "periodic")
    assert [event.time for event in result.events] == pytest.approx(times, abs=1e-9)
    assert result.final["x"] == pytest.approx(4.5 if outside == "periodic" else 8)


@both_solvers
@pytest.mark.parametrize("is_scheduled", [True, False])
def test_a_narrow_bump_is_not_stepped_over(is_scheduled, solver):
    road = ac.Table([0, 600, 600.01, 600.02, 1000], [0, 0, 5, 0, 0])

    def equations(s):
        yield der(s.x) == 1
        yield der(s.area) == road(ac.time if is_scheduled else s.x)

    result = ac.simulate(dae(equations, x=0, area=0), 1000, solver=solver)
    assert result.final["area"] == pytest.approx(0.05, rel=1e-4)


class Look(ac.Component):
    table = ac.Parameter(default=ac.Table([-1, 0, 1], [0, 1, 4], name="lift"))
    u = ac.Input()
    y = ac.Variable(start=0)

    def equations(self):
        yield der(self.y) == self.table(self.u)


def test_leaving_the_range_warns_once_with_the_time():
    with pytest.warns(ac.ModelWarning, match="'lift'.* above its range, -1 to 1") as caught:
        result = ac.simulate(Look(u=0.5 + ac.sin(ac.time)), 20)
    assert len(caught) == 1
    assert result.violations[0].time == pytest.approx(np.pi / 6, abs=1e-4)


@both_solvers
def test_touching_the_end_or_a_branch_not_taken_is_not_leaving(solver):
    assert ac.simulate(Look(u=ac.sin(ac.time)), 9, solver=solver).violations == []
    strict = ac.Table([0, 1], [0, 1], outside="error")
    part = dae(lambda s: der(s.x) == ac.where(s.x < 1, 1 + strict(s.x), 2), x=0)
    assert ac.simulate(part, 2, solver=solver).final["x"] == pytest.approx(5 - 2 * np.log(2), 1e-5)


def test_outside_error_stops_the_run_and_keeps_it():
    part = Look(table=ac.Table([-1, 1], [1, 1], outside="error"), u=ac.time / 2)
    with pytest.raises(ac.SimulationError, match="outside='error'") as caught:
        ac.simulate(part, 5)
    assert caught.value.result.t[-1] == pytest.approx(2, abs=0.011)
    assert_follows(caught.value.result["y"], caught.value.result.t)


def test_a_table_is_replaced_for_one_run_without_compiling():
    model, wide = ac.compile(Look(u=0.5)), np.linspace(-3, 3, 50)
    other = ac.Table(wide, np.exp(wide), "spline")
    assert ac.simulate(model, 1, parameters={"table": other}).final["y"] == pytest.approx(
        np.exp(0.5), rel=1e-5
    )
    assert ac.simulate(model, 1).final["y"] == pytest.approx(2.5)
    assert len(programs_of(model).programs) == 1


def test_a_replaced_table_is_judged_anew():
    model = ac.compile(across_a_farad(ac.Table(*T1)))
    rough = ac.Table(*T1, "previous")
    assert "previous" in message_of(lambda: ac.simulate(model, 2, parameters={"source.v": rough}))


def test_a_model_keeps_its_tables_alive_and_pickles_them():
    saved = pickle.dumps(ac.compile(Look(table=ac.Table([0, 1], [3, 4.25]), u=0.4)))
    gc.collect()
    assert ac.simulate(pickle.loads(saved), 1).final["y"] == pytest.approx(3.5)


def test_tables_in_a_steady_start_and_a_stepper():
    drain = ac.Table([0, 1, 2, 9], [0, 0.1, 3, 4])
    part = dae(lambda s: der(s.x) == s.u - drain(s.x), x=0, u=ac.Input())
    stepper = ac.Stepper(part, inputs={"u": 3.5}, initial="steady")
    assert stepper["x"] == pytest.approx(5.5)
    stepper.step(1, {"u": 3})
    assert stepper["x"] == pytest.approx(2 + 3.5 * np.exp(-1 / 7), rel=1e-5)


def test_a_table_where_a_number_is_needed_is_named():
    m = circuit(source=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(R=ac.Table(*T1)), 1, 0))
    assert_names(message_of(lambda: ac.simulate(m, 1)), "r.R", "TableResistor")


@both_solvers
@pytest.mark.parametrize("stairs", [ac.Table([0, 1, 2], [0, 1, 1], "previous", "hold"), ac.floor])
def test_chatter_on_a_step_is_named(stairs, solver):
    part = dae(lambda s: der(s.x) == 1 - 2 * stairs(s.x), x=0)
    message = message_of(lambda: ac.simulate(part, 3, solver=solver), ac.SimulationError)
    assert_names(message, "t = 1", "chatters", "stairs(s.x)")
    loop = dae(lambda s: s.y == stairs(ac.time - s.y / 2), y=0)
    message = message_of(lambda: ac.simulate(loop, 3, solver=solver), ac.SimulationError)
    assert_names(message, "t = 1", "stairs(ac.time")


@pytest.mark.parametrize(
    ("law", "area", "slope", "last"),
    [(3.0, 4.5, 0, 0), (ac.Table([-1, 1, 2], [0, 2, 6]), 3, 4, 2)],
)
def test_a_parameter_gives_the_integral_slope_and_breakpoints_of_its_table(law, area, slope, last):
    def equations(s):
        yield der(s.x) == 1
        yield der(s.area) == der(s.law.integral(0, s.x))
        yield s.slope == s.law.derivative(s.x)
        yield s.last == s.law.breakpoint(-1)

    part = dae(equations, x=0, area=0, slope=None, last=None, law=ac.Parameter(default=1))
    final = ac.simulate(part, 1.5, parameters={"law": law}).final
    assert [final[name] for name in ("area", "slope", "last")] == pytest.approx(
        [area, slope, last], rel=1e-5
    )


@pytest.mark.parametrize("size", [1e233, 1e234, 1.5e234, -1e234, 1e300])
def test_a_parameter_of_any_size_is_a_number(size):
    def equations(s):
        yield der(s.x) == (s.factor + s.curve(s.x)) / size

    table = ac.Table([0, 10], [size, size])
    declared = {"factor": ac.Parameter(default=size), "curve": ac.Parameter(default=table)}
    model = ac.compile(dae(equations, x=0, **declared))
    assert ac.simulate(model, 1).final["x"] == pytest.approx(2)
    assert ac.simulate(model, 1, parameters={"curve": 2 * size}).final["x"] == pytest.approx(3)


def test_equal_tables_count_once_in_the_choice_of_method():
    def curve(mean=0):
        return ac.Table(np.arange(12.0), mean + np.arange(12.0) % 3)

    part = dae(lambda s: der(s.x) == s.a + s.b - s.x, x=0, a=ac.Input(), b=ac.Input())
    model = ac.compile(type(part)(a=curve(), b=curve()))
    assert ac.simulate(model, 0.5).stats.solver == "bdf"
    assert ac.simulate(model, 0.5, inputs={"a": curve(5), "b": curve(5)}).stats.solver == "bdf"


def test_a_trimmed_value_gives_way_to_a_table_that_the_model_has_got_since():
    kind = type(dae(lambda s: der(s.x) == s.gain(s.x) - s.x, x=0, gain=ac.Parameter()))
    point = ac.trim(kind(), free={"gain": 1}, targets={"x": 2})
    assert ac.simulate(kind(), 30, initial=point).final["x"] == pytest.approx(2)
    changed = kind(gain=ac.Table([0, 9], [5, 5]))
    assert ac.simulate(changed, 30, initial=point).final["x"] == pytest.approx(5)


def test_a_table_is_fitted_while_another_parameter_has_no_value():
    gain = ac.Parameter(default=ac.Table([0, 1], [1, 1]))
    part = dae(
        lambda s: s.y == s.gain(ac.time) + s.k * ac.time**2, y=0, gain=gain, k=ac.Parameter()
    )
    t = np.linspace(0, 1, 21)
    data = ac.Experiment(t=t, measured={"y": 2 + t + 3 * t**2})
    found = ac.fit(part, data, estimate={"gain": None, "k": 1}).parameters
    assert (found["gain"](1), found["k"]) == pytest.approx((3, 3), rel=1e-4)


def test_a_stepper_keeps_its_parameters_when_a_step_names_a_new_input():
    declared = {"x": 0, "gain": ac.Parameter(), "k": ac.Parameter(), "u": ac.Input(default=0)}
    part = dae(lambda s: der(s.x) == s.gain(s.u) * s.k, **declared)
    stepper = ac.Stepper(part, parameters={"gain": ac.Table(*T1), "k": 3})
    stepper.step(1)
    stepper.step(1, {"u": 2})
    assert stepper["x"] == pytest.approx(3 + 12)


def test_runs_that_differ_only_by_a_table_share_nothing_that_it_decides():
    """The table sets the start, a coefficient and a term of the equations."""

    class Decay(ac.Component):
        curve = ac.Parameter(default=ac.Table([0, 9], [1, 1]))
        x, y = ac.Variable(), ac.Variable(start=0)

        def equations(self):
            yield der(self.x * self.curve(self.y)) == -self.x * self.curve(0)
            yield der(self.y) == self.curve(self.y)

    model, tables = ac.compile(Decay()), [ac.Table([0, 9], [k, k]) for k in (2, 3)]
    for k, table in enumerate(tables, 2):
        given = {"parameters": {"curve": table}}
        result = pickle.loads(pickle.dumps(ac.simulate(model, 1, guess={"x": 1}, **given)))
        assert result.at(0.1234)["x"] == pytest.approx(np.exp(-0.1234), rel=1e-4)
        assert ac.simulate(model, 1, initial=result, **given).final["y"] == pytest.approx(2 * k)
    runs = ac.sweep(model, 1, {"curve": tables}, outputs=["y"])
    assert runs.final["y"] == pytest.approx([2, 3])
