"""Sensitivities against closed forms and against differences of runs."""

import warnings

import numpy as np
import pytest
import workloads
from acausal.components import blocks, multibody, planar
from acausal.components import electrical as el
from acausal.components import thermal as th
from acausal.components import translational as tr
from compiler.test_loops import four_bar
from helpers import assert_follows, assert_names, both_solvers, circuit, dae, message_of, rc, system

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick


def differences(model, stop, s, name, step=1e-4, **options):
    """Central ones, of runs that are far more accurate than the sensitivities were asked to be."""
    value, given = s.nominal[name], options.pop("parameters", {})
    h = step * (abs(value) or 1)
    options = {"rtol": 1e-11, "times": s.t} | options
    sides = [
        ac.simulate(model, stop, parameters={**given, name: value + sign * h}, **options)
        for sign in (1, -1)
    ]
    return [(sides[0][path] - sides[1][path]) / (2 * h) for path in s.outputs]


def assert_like_differences(system, stop, wrt, outputs, tolerance=2e-4, solver="auto", **options):
    """No output time is round, since at an event a difference would span the jump."""
    model, times = ac.compile(system), stop * np.linspace(0.0137, 0.9973, 53)
    s = ac.sensitivity(
        model, stop, wrt=wrt, outputs=outputs, times=times, solver=solver, rtol=1e-7, **options
    )
    for name in s.wrt:
        for path, expected in zip(
            s.outputs, differences(model, stop, s, name, **options), strict=True
        ):
            noise = 1e-6 * abs(s.values[path]).max() / (abs(s.nominal[name]) or 1)
            error = abs(s[path, name] - expected).max()
            assert error <= tolerance * abs(expected).max() + noise, (path, name)
    return s


@both_solvers
def test_a_lag_follows_its_closed_form(solver):
    names = ["r.R", "c.C", "source.v", "initial(c.v)"]
    s = ac.sensitivity(rc(5, 2, 0.25), 3, wrt=names, outputs=["c.v", "r.i"], solver=solver)
    decay = np.exp(-s.t / 0.5)
    assert_follows(s["c.v", "r.R"], -5 * decay * s.t / 0.5 / 2)
    assert_follows(s["c.v", "c.C"], -5 * decay * s.t / 0.5 / 0.25)
    assert_follows(s["c.v", "source.v"], 1 - decay)
    assert_follows(s["c.v", "initial(c.v)"], decay)
    assert_follows(s["r.i", "r.R"], 5 * decay * (s.t / 0.5 - 1) / 4)
    assert_follows(s.relative("c.v", "source.v")[1:], 1)
    assert_follows(s.values["c.v"], 5 * (1 - decay))


@both_solvers
def test_tangents_are_resolved_where_the_run_itself_is_at_rest(solver):
    m = dae(lambda s: [der(s.x) == s.v, der(s.v) == -100 * s.x], x=0, v=0)
    s = ac.sensitivity(m, 2, wrt="initial(x)", outputs="x", solver=solver)
    assert_follows(s["x", "initial(x)"], np.cos(10 * s.t), 1e-4)


@both_solvers
def test_every_parameter_of_a_motor_that_warms_up(solver):
    wrt = "winding.R winding.alpha coil.L emf.k rotor.J gear.ratio friction.d"
    wrt += " copper.C supply.v air.T initial(copper.T)"
    assert_like_differences(
        workloads.motor(), 2, wrt.split(), ["load.w", "copper.T", "coil.v"], solver=solver
    )


class Ball(ac.Component):
    e = ac.Parameter(default=0.8)
    g = ac.Parameter(default=9.81)
    floor = ac.Parameter(default=0)
    h = ac.Variable(start=1)
    v = ac.Variable(start=0)

    def equations(self):
        yield der(self.h) == self.v
        yield der(self.v) == -self.g
        yield ac.when(self.h < self.floor, ac.assign(self.v, -self.e * self.v))


@both_solvers
def test_a_bounce_shifts_with_the_height(solver):
    s = ac.sensitivity(Ball(), 1, wrt="initial(h)", outputs="h", solver=solver)
    landing = np.sqrt(2 / 9.81)
    # After the bounce h = (1 + e)·g·τ·(t − τ) − g·(t² − τ²)/2, and dτ/dh₀ = 1/(g·τ).
    after = 1.8 * (s.t - 2 * landing) / landing + 1
    assert_follows(s["h", "initial(h)"], np.where(s.t < s.values.events[0].time, 1, after))
    assert_like_differences(
        Ball(), 3, ["e", "g", "floor", "initial(h)", "initial(v)"], ["h", "v"], solver=solver
    )


@both_solvers
@pytest.mark.parametrize("offset", [-1e-12, 1e-12, 1e-11])
def test_a_crossing_at_a_scheduled_event_keeps_its_own_shift(solver, offset):
    def equations(s):
        yield der(s.x) == s.k
        yield der(s.y) == ac.where(s.x > 0.5 + offset, 1, 0)
        yield der(s.w) == ac.where(ac.time > s.t0, 1, 0)

    m = dae(equations, x=0, y=0, w=0, k=ac.Parameter(default=1), t0=ac.Parameter(default=0.5))
    s = ac.sensitivity(m, 1, wrt=["k", "t0"], outputs=["y", "w"], solver=solver)
    assert_follows(s.matrix[..., -1], [[0.5, 0], [0, -1]])


@both_solvers
def test_bounces_at_one_instant_shift_apart(solver):
    m = system(a=Ball(), b=Ball())
    s = assert_like_differences(m, 2.5, ["a.e", "initial(b.h)"], ["a.h", "b.h"], solver=solver)
    assert abs(s["b.h", "a.e"]).max() < 1e-7


@both_solvers
def test_a_mass_on_a_hard_stop_and_with_friction(solver):
    m = system(
        "push.flange mass.flange_a stop.flange rub.flange",
        push=tr.Force(f=blocks.Sine(amplitude=10, f=0.7)),
        mass=tr.Mass(m=1),
        stop=tr.HardStop(s_min=-1, s_max=0.5, restitution=0.6),
        rub=tr.Friction(f_coulomb=3, f_static=4),
    )
    wrt = ["mass.m", "stop.restitution", "stop.s_max", "rub.f_coulomb", "rub.f_static", "push.f.f"]
    assert_like_differences(m, 3, wrt, ["mass.s", "mass.v"], solver=solver)


@both_solvers
def test_the_duty_of_a_buck_converter(solver):
    wrt = ["switch.closed.duty", "switch.closed.period", "coil.L", "load.R"]
    m = ac.compile(workloads.buck())
    s = ac.sensitivity(
        m,
        1e-3,
        wrt=wrt,
        outputs=["c.v", "coil.i"],
        times=np.linspace(1.37e-5, 9.97e-4, 41),
        solver=solver,
    )
    for name in wrt:
        for path, expected in zip(s.outputs, differences(m, 1e-3, s, name, 1e-6), strict=True):
            assert_follows(s[path, name], expected, 1e-3)


@both_solvers
def test_edges_at_one_instant_shift_apart(solver):
    first, second = (
        blocks.Pulse(period=1, duty=0.5),
        blocks.Pulse(amplitude=3, period=1, duty=0.5, start_time=0.5),
    )
    m = system(a=first, b=second, c=blocks.ZeroOrderHold(sample_period=0.5, u=first.y))
    m.lag = blocks.FirstOrder(T=1, u=m.a.y + m.b.y)
    assert_like_differences(m, 3, ["a.duty", "b.duty", "b.start_time"], ["lag.y"], solver=solver)


@both_solvers
def test_a_sampled_controller_that_starts_at_rest(solver):
    def equations(s):
        yield der(s.x) == s.u - s.x**3
        error = s.r - s.x
        yield ac.when(
            ac.sample(s.T),
            ac.assign(s.sum, s.sum + s.T * error),
            ac.assign(s.u, s.k * error + s.sum),
        )

    numbers = {
        "k": ac.Parameter(default=2),
        "T": ac.Parameter(default=0.1),
        "r": ac.Parameter(default=1),
    }
    m = dae(equations, x=0, u=ac.Discrete(), sum=ac.Discrete(), **numbers)
    assert_like_differences(m, 2, ["k", "T", "r", "initial(sum)"], ["x", "u"], solver=solver)
    s = assert_like_differences(m, 2, ["r"], ["x"], solver=solver, parameters={"r": 0})
    assert s["x", "r"][-1] > 0.9


@both_solvers
def test_a_step_across_capacitors(solver):
    m = circuit(
        source=(el.VoltageSource(v=blocks.Step(height=3, start_time=0.3)), 1, 0),
        a=(el.Capacitor(C=1), 1, 2),
        b=(el.Capacitor(C=2), 2, 0),
        r=(el.Resistor(R=0.5), 2, 0),
    )
    with pytest.warns(ac.ModelWarning, match="impulse"):
        s = ac.sensitivity(
            m,
            1,
            wrt=["a.C", "source.v.height", "source.v.start_time"],
            outputs="b.v",
            solver=solver,
            times=48,
        )
    since = s.t - 0.3
    v = np.exp(-since / 1.5) * (since >= 0)
    assert_follows(s["b.v", "source.v.height"], v / 3)
    assert_follows(s["b.v", "source.v.start_time"], v / 1.5)
    assert_follows(s["b.v", "a.C"], v * (2 / 3 + since / 4.5))


@both_solvers
def test_delays_and_the_jumps_that_they_pass_on(solver):
    def equations(s):
        yield der(s.x) == ac.delay(ac.where(ac.time > s.begin, 1, 0), s.dead) - s.k * ac.delay(
            s.x, s.lag
        )

    numbers = {
        name: ac.Parameter(default=v)
        for name, v in {"begin": 0.2, "dead": 0.35, "k": 1.5, "lag": 0.41}.items()
    }
    assert_like_differences(
        dae(equations, x=0.5, **numbers), 3, [*numbers, "initial(x)"], ["x"], solver=solver
    )


@both_solvers
def test_tables_of_a_state_and_of_a_shifted_time(solver):
    drive = ac.Table([0, 0.5, 1, 2], [1, 3, -1, 0], method="previous", outside="hold")
    curve = ac.Table([-5, 0.3, 0.8, 5], [-4, 0.2, 2, 4])
    numbers = {"late": ac.Parameter(default=0.1), "k": ac.Parameter(default=1.2)}
    m = dae(lambda s: [der(s.x) == drive(ac.time - s.late) - curve(s.k * s.x)], x=0, **numbers)
    assert_like_differences(m, 2, list(numbers), ["x"], solver=solver)


@both_solvers
def test_a_pendulum_that_changes_its_states(solver):
    def equations(s):
        yield der(der(s.x)) == -s.pull * s.x
        yield der(der(s.y)) == -s.pull * s.y - s.g
        yield s.x**2 + s.y**2 == s.L**2

    m = dae(equations, x=0, y=-1, pull=0, g=ac.Parameter(default=9.81), L=ac.Parameter(default=1))
    s = assert_like_differences(
        m, 2, ["g", "L"], ["x", "y", "pull"], solver=solver, initial={"x": 0, "der(x)": 7}
    )
    assert s.values.stats.state_changes > 3


@pytest.mark.parametrize("library", [planar, multibody])
def test_mechanisms(library):
    wrt = ["body[1].m", "rod[0].r[1]", "initial(joint[0].phi)", "world.g[1]"]
    assert_like_differences(
        workloads.chain(2, library), 1, wrt, ["body[1].r_0[0]", "joint[0].frame_a.f[1]"]
    )


def test_a_closed_loop():
    m = four_bar(planar, phi=1, w=2)
    assert_like_differences(m, 0.7, ["*.m", "*.r[0]"], ["*.phi"])


def test_a_start_that_is_a_formula_of_parameters():
    class Rocket(ac.Component):
        m = ac.Parameter(default=2)
        v0 = ac.Parameter(default=3)
        v = ac.Variable(start=v0)
        x = ac.Variable()

        def build(self):
            self.initial = {"x": self.v0 * self.m}

        def equations(self):
            yield der((self.m + ac.time) * self.v) == 1
            yield der(self.x) == self.v

    assert_like_differences(Rocket(), 1, ["m", "v0"], ["x", "v"])
    assert_like_differences(Rocket(), 1, ["m", "v0"], ["x"], initial={"x": 6.0})


@pytest.mark.parametrize("volts", [0, 6])
def test_defaults_that_share_a_conflict(volts):
    m = circuit(
        source=(el.VoltageSource(v=volts), 1, 0),
        a=(el.Capacitor(C=1), 1, 2),
        b=(el.Capacitor(C=2), 2, 0),
        r=(el.Resistor(R=1), 2, 0),
    )
    s = ac.sensitivity(m, 1, wrt=["source.v", "a.C"], outputs="b.v")
    assert_follows(s["b.v", "source.v"], np.exp(-s.t / 3) / 3)
    assert_follows(s["b.v", "a.C"], volts * np.exp(-s.t / 3) * (2 / 9 + s.t / 27))


def test_a_start_from_the_steady_state():
    m = workloads.motor()
    m.supply.v = blocks.Step(height=-4, offset=24, start_time=0.1)
    assert_like_differences(
        m,
        1,
        ["winding.R", "supply.v.offset", "cooling.R"],
        ["load.w", "copper.T"],
        initial="steady",
    )


def test_a_run_that_ends_at_an_event_gives_the_derivative_of_its_end():
    def equations(s):
        yield from [der(s.x) == s.u, der(s.y) == s.v, der(s.v) == -9.81, s.clock == ac.time]
        yield ac.when(s.y < 0, ac.terminate("landed"))

    m = dae(equations, x=0, y=0, v=4, clock=0, u=ac.Parameter(default=3))
    s = ac.sensitivity(m, 5, wrt=["initial(v)", "u"], outputs=["x", "y", "clock"])
    assert s.matrix[:, :, -1] == pytest.approx(np.array([[6, 8], [0, 0], [2, 0]]) / 9.81, abs=1e-6)


def test_an_actuator_in_the_steady_state():
    m = system(
        "push.flange spring.flange_b", "spring.flange_a wall.flange",
        push=tr.Force(f=100), spring=tr.Spring(c=2000), wall=tr.Fixed(),
    )  # fmt: skip
    s = ac.sensitivity(m, "steady", wrt=[m.push.f, m.spring.c], outputs=["spring.s_rel"])
    assert s.values["spring.s_rel"] == pytest.approx(0.05)
    assert s.relative("spring.s_rel", "push.f") == pytest.approx(1)
    assert s.relative(m.spring.s_rel, m.spring.c) == pytest.approx(-1)
    assert 0.05 + s["spring.s_rel", "*"] @ [3, 40] == pytest.approx(0.0505)
    assert_names(str(s), "spring.s_rel = 0.05 m", "0.0005 m/N", "+1", "-1")


@pytest.mark.parametrize("frozen", [None, "copper.T"])
def test_the_steady_state_of_a_turning_shaft(frozen):
    m = ac.compile(workloads.motor())
    wrt = ["winding.R", "gear.ratio", "supply.v", "cooling.R", "initial(copper.T)", "rotor.J"]
    s = ac.sensitivity(
        m, "steady", wrt=wrt, outputs=["load.w", "copper.T", "rotor.phi"], frozen=frozen
    )
    for name, value in s.nominal.items():
        ahead, behind = (
            ac.steady_state(m, frozen=frozen, parameters={name: value * k})
            for k in (1.0001, 0.9999)
        )
        for path in s.outputs:
            assert s[path, name] * value == pytest.approx(
                (ahead[path] - behind[path]) / 2e-4, rel=1e-6, abs=1e-6
            )


@pytest.mark.parametrize("link", [lambda: th.ThermalConductor(G=2), lambda: th.BodyRadiation(Gr=1)])
def test_a_steady_state_that_conserves_heat(link):
    m = system(
        "a.port link.port_a", "link.port_b b.port", link=link(),
        a=th.HeatCapacitor(C=10, initial={"T": 400}), b=th.HeatCapacitor(C=30, initial={"T": 300}),
    )  # fmt: skip
    s = ac.sensitivity(m, "steady", wrt=["a.C", "initial(a.T)"], outputs="b.T")
    assert s["b.T", "*"] == pytest.approx([(400 - 325) / 40, 0.25], rel=1e-5)


def test_a_parameter_on_which_the_structure_rests():
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=1, f=1)), 1, 0),
        r=(el.Resistor(R=0), 1, 2),
        c=(el.Capacitor(C=1), 2, 0),
    )
    assert_names(
        message_of(lambda: ac.sensitivity(m, 1, wrt="r.R", outputs="c.i")), "r.R = 0", "structure"
    )


def test_a_ranking_and_the_pictures(tmp_path):
    s = ac.sensitivity(
        workloads.motor(), 5, wrt=["copper.C", "supply.v", "load.J"], outputs=["load.w", "copper.T"]
    )
    assert [path for path, _ in s.ranking("load.w")] == ["supply.v", "load.J", "copper.C"]
    assert len(s.plot(file=tmp_path / "s.png").axes) == 2


def test_a_jump_without_an_event_is_followed_by_differences():
    m = dae(
        lambda s: [der(s.x) == ac.no_event(ac.where(s.x < s.a, 2, 1))],
        x=0,
        a=ac.Parameter(default=1),
    )
    with pytest.warns(ac.ModelWarning, match="jump without an event"):
        s = ac.sensitivity(m, 1, wrt=["a", "initial(x)"], outputs="x")
    is_apart = abs(s.t - 0.5) > 1e-3  # x = a + t - (a - x₀)/2 from then on
    assert_follows(s["x", "a"][is_apart], 0.5 * (s.t > 0.5)[is_apart], 1e-3)
    assert_follows(s["x", "initial(x)"][is_apart], 1 - 0.5 * (s.t > 0.5)[is_apart], 1e-3)
    assert "differences" in repr(s)


def test_a_jump_of_an_output_without_an_event_is_no_derivative():
    def equations(s):
        yield der(s.x) == s.k
        yield s.y == s.x + ac.no_event(ac.where(s.x < 0.5001, 0, 1))
        yield der(s.w) == s.y
        yield ac.when(s.x > 0.9001, ac.terminate("there"))

    m = dae(equations, x=0, w=0, y=None, k=ac.Parameter(default=1))
    with pytest.warns(ac.ModelWarning, match="jump without an event"):
        s = ac.sensitivity(m, 1, wrt="k", outputs="y")
    assert_follows(s["y", "k"], np.append(s.t[:-1], 0))
    assert not s.notes


@pytest.mark.parametrize(
    ("wrt", "words"),
    [
        ("c.v", ["variable", "initial(c.v)"]),
        ("r.Rr", ["r.R"]),
        ("source.v", ["follows a signal", "source.v.amplitude"]),
        ([], ["names nothing"]),
        (["initial(c.v)", "initial(r.v)"], ["c.v", "r.v", "agree"]),
    ],
)
def test_what_cannot_be_varied_says_why(wrt, words):
    m = rc(blocks.Sine(amplitude=1, f=1))
    assert_names(message_of(lambda: ac.sensitivity(m, 1, wrt=wrt, outputs="c.v")), *words)


def test_a_guess_does_not_cut_a_steady_start_loose():
    m = dae(lambda s: [der(s.x) == s.u - s.x**2], x=0, u=ac.Parameter(default=4))
    s = ac.sensitivity(m, 1, wrt="u", outputs="x", initial="steady", guess={"x": 1.5})
    assert_follows(s["x", "u"], 0.25)


def test_where_friction_has_stopped_a_mass_depends_on_the_way():
    m = system(
        "body.flange_a push.flange spring.flange_b rub.flange", "spring.flange_a wall.flange",
        body=tr.Mass(m=1), push=tr.Force(f=3), spring=tr.Spring(c=10), wall=tr.Fixed(),
        rub=tr.Friction(f_coulomb=1, f_static=1.5),
    )  # fmt: skip
    s = ac.sensitivity(m, "steady", wrt=["push.f", "rub.f_coulomb"], outputs="body.s")
    assert_follows(s.matrix[0], [0.2, -0.2], 1e-4)  # half a swing, to 2·(f − f_coulomb)/c


def test_a_continuum_of_steady_states():
    m = system(
        "world.frame_b joint.frame_a", "joint.frame_b body.frame_a twist.frame_b",
        world=multibody.World(), joint=multibody.Spherical(),
        body=multibody.Body(m=2, I=np.diag([0.1, 0.05, 0.2]), r_CM=(0, -0.5, 0)),
        twist=multibody.WorldTorque(torque=(1, 0, 0)),
    )  # fmt: skip
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The steady state is not isolated")
        s = ac.sensitivity(m, "steady", wrt="twist.torque[0]", outputs="joint.q[0]")
    tilt = np.arcsin(1 / 9.80665)
    assert_follows(s.matrix, np.cos(tilt / 2) / (2 * 9.80665 * np.cos(tilt)), 1e-4)
