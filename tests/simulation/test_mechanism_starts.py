"""Mechanisms that are started by the position of a body, and values that no mechanism has."""

import numpy as np
import pytest
from acausal.components import multibody, planar
from acausal.components import rotational as rot
from helpers import system

import acausal as ac


def pendulum(library, joint, arm, **body):
    m = ac.System("pendulum")
    m.world, m.joint = library.World(), joint
    m.rod, m.bob = library.FixedTranslation(r=arm), library.Body(m=1, I=0.1, **body)
    m.connect(m.world.frame_b, m.joint.frame_a)
    m.connect(m.joint.frame_b, m.rod.frame_a)
    m.connect(m.rod.frame_b, m.bob.frame_a)
    return m


def test_a_bob_may_start_half_a_turn_from_the_default():
    m = pendulum(planar, planar.Revolute(), (1, 0), initial={"r_0": (-1, 0)})
    assert abs(ac.simulate(m, 0.1)["joint.phi"][0]) == pytest.approx(np.pi)


@pytest.mark.parametrize(("r", "v"), [((0, -0.6, 0.8), (1, 0, 0)), ((0.6, -0.8, 0), (0, 0, 1))])
def test_a_spherical_pendulum_starts_from_the_whole_position_of_its_bob(r, v):
    m = pendulum(multibody, multibody.Spherical(), (1, 0, 0), initial={"r_0": r, "v_0": v})
    result = ac.simulate(m, 0.1)
    assert result["bob.r_0"][:, 0] == pytest.approx(r, abs=1e-9)
    assert result["bob.v_0"][:, 0] == pytest.approx(v, abs=1e-9)


@pytest.mark.parametrize("library", [planar, multibody])
def test_a_single_number_is_no_vector(library):
    with pytest.raises(ac.ModelError, match="has a direction"):
        library.World(g=9.81)
    m = pendulum(library, library.Revolute(), (1, 0, 0)[: 2 if library is planar else 3])
    with pytest.raises(ac.ModelError, match=r"rod\.r: it has a direction"):
        ac.simulate(m, 1, parameters={"rod.r": 2})
    assert ac.simulate(m, 1, parameters={"world.g": 0})["joint.phi"] == pytest.approx(0)


def test_an_inertia_with_a_negative_principal_moment_is_refused():
    m = ac.System("spinning")
    m.world, m.body = multibody.World(), multibody.Body(m=1, I=[[1, 2, 0], [2, 1, 0], [0, 0, 1]])
    with pytest.raises(ac.ModelError, match="negative principal moment"):
        ac.simulate(m, 1)


@pytest.mark.parametrize("speed", [None, 0.7])
def test_a_damper_gives_a_loop_no_kick_at_the_start(speed):
    def link(x, y):
        return multibody.FixedTranslation(r=(x, y, 0))

    m = system(
        "world.frame_b j1.frame_a base.frame_a", "j1.frame_b left.frame_a",
        "left.frame_b j2.frame_a", "j2.frame_b top.frame_a body.frame_a", "base.frame_b j4.frame_a",
        "j4.frame_b right.frame_a", "right.frame_b j3.frame_a", "j3.frame_b top.frame_b",
        "j1.axis drag.flange_a", "j1.support drag.flange_b",
        world=multibody.World(), j1=multibody.Revolute(initial={"phi": 0.3}),
        j2=multibody.Revolute(guess={"phi": -0.3}),
        j3=multibody.Revolute(guess={"phi": -0.3}), j4=multibody.Revolute(guess={"phi": 0.3}),
        left=link(0, -1), top=link(2, 0), right=link(0, -1), base=link(2, 0),
        body=multibody.Body(m=3, I=0.1 * np.eye(3), r_CM=(1, 0, 0)), drag=rot.Damper(d=0.5),
    )  # fmt: skip
    with pytest.warns(ac.ModelWarning, match="redundant"):
        result = ac.simulate(m, 0.1, initial={"j4.w": speed})
    assert result["j1.w"][0] == pytest.approx(speed or 0, abs=1e-9)
