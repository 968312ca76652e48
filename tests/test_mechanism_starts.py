"""Mechanisms that are started by the position of a body, and values that no mechanism has."""

import numpy as np
import pytest
from acausal.components import multibody, planar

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
