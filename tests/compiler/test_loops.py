"""What the engine does for mechanisms: loops, assembly, redundancy, surroundings and pictures."""

import pickle

import numpy as np
import pytest
import workloads
from acausal.components import multibody, planar
from acausal.components import rotational as rot
from compiler.test_planar_mechanisms import parallelogram
from helpers import assert_follows, assert_names, dae, message_of, system
from PIL import Image

import acausal as ac
from acausal.simulation.model import programs_of

pytestmark = pytest.mark.filterwarnings("ignore:The mechanism has")
both_libraries = pytest.mark.parametrize("library", [planar, multibody], ids=["plane", "space"])
CRANK_ROCKER = 0.3, 1, 0.8, 1


def along_x(library, length):
    return (length, 0) if library is planar else (length, 0, 0)


def four_bar(library, lengths=CRANK_ROCKER, drive=None, **initial):
    m = ac.System("four-bar")
    m.world = library.World()
    m.joint = [library.Revolute(initial=initial), *(library.Revolute() for _ in range(3))]
    m.bar = [library.FixedTranslation(r=along_x(library, length)) for length in lengths]
    m.body = [library.Body(m=1, I=0.05, r_CM=along_x(library, x / 2)) for x in lengths[:3]]
    m.connect(m.world.frame_b, m.joint[0].frame_a, m.bar[3].frame_a)
    for k in range(3):
        m.connect(m.joint[k].frame_b, m.bar[k].frame_a, m.body[k].frame_a)
        m.connect(m.bar[k].frame_b, m.joint[k + 1].frame_a)
    m.connect(m.joint[3].frame_b, m.bar[3].frame_b)
    if drive:
        m.drive = drive
        m.connect(m.drive.flange, m.joint[0].axis)
    return m


def elbow(crank, lengths=CRANK_ROCKER):
    """The angle between coupler and rocker, by the law of cosines."""
    a, b, c, d = lengths
    return np.arccos((a**2 + d**2 - 2 * a * d * np.cos(crank) - b**2 - c**2) / (2 * b * c))


@both_libraries
@pytest.mark.parametrize("side", [1, -1])
def test_a_guess_chooses_the_branch_and_a_drive_keeps_it(library, side):
    m = four_bar(library, drive=rot.Position(phi=2.5 + 3 * ac.time**2))
    result = ac.simulate(m, 2, guess={"joint[0].phi": 2.5, "joint[2].phi": 2 * side})
    assert_follows(result["joint[2].phi"], side * elbow(2.5 + 3 * result.t**2))


def test_a_free_loop_keeps_its_energy_and_both_libraries_agree():
    results = [
        ac.simulate(four_bar(each, phi=0, w=20), 2, times=501, rtol=1e-8)
        for each in (planar, multibody)
    ]
    assert_follows(results[0]["joint[*].w"], results[1]["joint[*].w"], 1e-5)
    assert results[1].final["joint[0].phi"] > 12 * np.pi
    assert results[1].energy().relative_error < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_random_loops_assemble_without_a_guess(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.uniform([0.2, 0.9, 0.7, 0.9], [0.4, 1.1, 0.9, 1.1]) * 10 ** rng.uniform(-3, 2)
    crank = rng.uniform(-3, 3)
    result = ac.simulate(four_bar([planar, multibody][seed % 2], lengths, phi=crank), 1e-3)
    assert np.cos(result["joint[2].phi"][0]) == pytest.approx(np.cos(elbow(crank, lengths)))


@both_libraries
def test_a_loop_that_cannot_close_names_its_joints(library):
    message = message_of(lambda: ac.compile(four_bar(library, (0.3, 1, 0.8, 3))))
    assert_names(message, "cannot close", *(f"joint[{k}]" for k in range(4)))
    m, twice = four_bar(library, phi=0), {"joint[1].phi": 0.1}
    assert_names(message_of(lambda: ac.simulate(m, 1, initial=twice)), "joint[1].phi", "guess=")


def test_a_dead_centre_is_named():
    m = four_bar(planar, (0.9, 0.5, 0.5, 1), rot.Speed(w=1), phi=0.5)
    assert_names(
        message_of(lambda: ac.simulate(m, 5), ac.SimulationError), "0.60403", "dead centre"
    )


def test_redundant_constraints_are_counted_away_from_a_singular_pose():
    """This parallelogram is assembled flat, where a fourth constraint seems redundant."""
    m = four_bar(multibody, (0.5, 1, -0.5, 1), phi=0)
    with pytest.warns(ac.ModelWarning, match=r"has 3 redundant constraints.*frame_b\.f\[2\]"):
        ac.compile(m)


def test_an_axis_that_is_tilted_for_one_run_is_not_taken_as_parallel():
    model = ac.compile(four_bar(multibody, phi=0, w=1))
    assert "3 redundant" in model.summary()
    assert len(model.states) == 2
    message_of(lambda: ac.simulate(model, 1, parameters={"joint[1].n[0]": 0.01}))


@both_libraries
def test_a_loop_goes_on_from_a_result_and_takes_other_lengths(library):
    model = pickle.loads(pickle.dumps(ac.compile(four_bar(library, phi=0, w=9))))
    later = ac.simulate(model, 1, 0.5, initial=ac.simulate(model, 0.5), times=11)
    assert_follows(later["joint[*].phi"], ac.simulate(model, 1, times=later.t)["joint[*].phi"])
    longer = ac.simulate(model, 1, parameters={"bar[1].r[0]": 1.1})
    angle = elbow(longer["joint[0].phi"], (0.3, 1.1, 0.8, 1))
    assert_follows(np.cos(longer["joint[2].phi"]), np.cos(angle))
    assert len(programs_of(model).programs) == 1


@both_libraries
def test_the_joints_of_a_tree_are_its_states(library):
    model = ac.compile(workloads.chain(3, library))
    assert sorted(model.states) == [f"joint[{k}].{x}" for k in range(3) for x in ("phi", "w")]
    final = ac.simulate(model, 2).final
    assert final["body[2].frame_a.r_0[0]"] == pytest.approx(0.4533355, rel=2e-6)
    assert_follows(ac.simulate(model, 1, initial="steady")["joint[*].phi"], 0, 1e-9)


@both_libraries
def test_a_floating_mechanism_keeps_its_momentum(library):
    m = system(
        "a.frame_a joint.frame_b",  # against the direction of the joint
        "joint.frame_a rod.frame_b",
        "rod.frame_a b.frame_a",
        world=library.World(g=0),
        a=library.Body(m=1, I=1, r_CM=along_x(library, 0.3), initial={"r_0": along_x(library, 2)}),
        joint=library.Revolute(initial={"phi": 0.4, "w": 3}),
        rod=library.FixedTranslation(r=along_x(library, 1)),
        b=library.Body(m=2, I=0.5),
    )
    result = ac.simulate(m, 5, rtol=1e-8)
    assert result["a.r_0"][:2, 0] == pytest.approx([2, 0], abs=1e-9)
    assert result.energy().relative_error < 1e-6
    assert np.ptp(result["b.v_0[0]"]) > 0.01


class Room(ac.Component):
    g = ac.Option(default=None)

    def build(self):
        self.ball = planar.Body(m=1)
        if self.g is not None:
            self.world = planar.World(g=(0, self.g))


def test_gravity_comes_from_the_nearest_world():
    m = system(world=planar.World(g=(0, -2)), hall=Room(), moon=Room(g=-1), mars=Room(g=-4))
    assert ac.simulate(m, 1).final["*.ball.v_0[1]"] == pytest.approx([-2, -1, -4])
    assert_names(message_of(lambda: ac.compile(Room())), "ball", "planar.World()")
    twice = system(a=planar.World(), b=planar.World(), ball=planar.Body(m=1))
    assert_names(message_of(lambda: ac.compile(twice)), "a", "b", "Keep one")


class Heading(ac.Port):
    """A direction as a point on the unit circle: two across variables for one torque."""

    c = ac.Across("1", start=1)
    s = ac.Across("1")
    tau = ac.Through("N*m")

    def residual(self, other):
        return [self.c * other.s - self.s * other.c]

    def constraints(self):
        return [self.c**2 + self.s**2 - 1]


class Coupling(ac.Component):
    a, b = Heading(), Heading()

    def equations(self):
        yield from [self.b.c == self.a.c, self.b.s == self.a.s, self.a.tau == -self.b.tau]
        yield ac.link(self.a, self.b)


class Rotor(ac.Component):
    port = Heading()
    w = ac.Variable("rad/s", start=0)
    J = ac.Parameter("kg*m^2", default=1)
    drive = ac.Parameter("N*m", default=0)

    def equations(self):
        yield self.w == self.port.c * ac.der(self.port.s) - self.port.s * ac.der(self.port.c)
        yield self.J * ac.der(self.w) == self.port.tau + self.drive


def test_an_overdetermined_port_of_ones_own():
    parts = {"x": Rotor(drive=4), "y": Rotor(), "one": Coupling(), "two": Coupling()}
    m = system("x.port one.a two.a", "y.port one.b two.b", **parts)
    with pytest.warns(ac.ModelWarning, match="1 redundant constraint in the loop through"):
        result = ac.simulate(m, 3, rtol=1e-8)
    assert_follows(result["y.port.s"], np.sin(result.t**2))


def test_links_take_only_such_ports():
    part = dae(lambda s: [s.a.tau == 0, ac.anchor(s.a)], a=rot.Flange())
    assert "residual" in message_of(lambda: ac.compile(part))


@both_libraries
def test_an_animation_shows_where_the_bodies_are(library, tmp_path):
    result = ac.simulate(workloads.chain(2, library), 1, times=5)
    film = result.animate(tmp_path / "chain.gif", duration=1, fps=4)
    with Image.open(tmp_path / "chain.gif") as picture:
        assert picture.n_frames == 5
    masses = next(line for line in film.frame(0.5).axes[0].lines if line.get_color() == "C1")
    x = (masses.get_data() if library is planar else masses.get_data_3d())[0]
    assert_follows(x[np.isfinite(x)], result["body[*].r_0[0]"][:, 2])
    assert film._repr_html_().count("data:image/png") == 5


def test_what_cannot_be_animated_says_why(tmp_path):
    assert "ac.draws" in message_of(ac.simulate(workloads.motor(), 1).animate)
    film = ac.simulate(workloads.chain(1), 1).animate()
    assert ".gif" in message_of(lambda: film.save(tmp_path / "film.avi"), ac.DataError)


@pytest.mark.parametrize("angle", [1.8, 2.5, -2])
def test_a_double_parallelogram_is_assembled_past_its_flat_pose(angle):
    result = ac.simulate(parallelogram(3, {"phi": angle, "w": 0}), 0.01)
    assert np.cos(result["upper[*].phi"][:, 0] - angle) == pytest.approx(1)


@both_libraries
def test_the_audit_of_a_pendulum_that_keeps_its_energy_to_itself(library):
    parts = {"hinge": library.Revolute(), "bob": library.Body(m=1, r_CM=along_x(library, 1))}
    m = system(
        "world.frame_b hinge.frame_a", "hinge.frame_b bob.frame_a", world=library.World(), **parts
    )
    assert ac.simulate(m, 5).energy().relative_error < 1e-4
