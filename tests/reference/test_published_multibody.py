"""The multibody examples of the Modelica Standard Library 4.0."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import multibody as mb
from acausal.components import rotational as rot
from helpers import both_solvers, system

import acausal as ac


def pendulum():
    return system(
        "world.frame_b rev.frame_a",
        "rev.frame_b body.frame_a",
        "damper.flange_a rev.support",
        "damper.flange_b rev.axis",
        world=mb.World(),
        rev=mb.Revolute(),
        damper=rot.Damper(d=0.1),
        body=mb.Body(m=1, r_CM=(0.5, 0, 0), I=0.001),
    )


def pendulum_with_spring_damper():
    return system(
        "world.frame_b bar1.frame_a",
        "bar1.frame_b damper1.frame_a revolute.frame_a spring1.frame_a",
        "body1.frame_a damper1.frame_b prismatic.frame_b spring1.frame_b",
        "prismatic.frame_a revolute.frame_b",
        world=mb.World(),
        bar1=mb.FixedTranslation(r=(0.3, 0, 0)),
        revolute=mb.Revolute(),
        prismatic=mb.Prismatic(initial={"s": 0.5}),
        body1=mb.Body(m=1, I_11=1, I_22=1, I_33=1),
        spring1=mb.Spring(c=20, s_unstretched=0.2),
        damper1=mb.Damper(d=1),
    )


def free_body():
    start = {"initial": {"r_0": (0.2, -0.5, 0.1)}, "angles_start": ["10 deg"] * 3}
    return system(
        "world.frame_b bar2.frame_a spring1.frame_a",
        "bar2.frame_b spring2.frame_a",
        "body.frame_a spring1.frame_b",
        "body.frame_b spring2.frame_b",
        world=mb.World(),
        bar2=mb.FixedTranslation(r=(0.8, 0, 0)),
        spring1=mb.Spring(c=20),
        spring2=mb.Spring(c=20),
        body=mb.BodyShape(m=1, I=1, r=(0.4, 0, 0), r_CM=(0.2, 0, 0), **start),
    )


def three_springs():
    """With no guess for the knot."""
    return system(
        "world.frame_b bar1.frame_a bar2.frame_a",
        "bar1.frame_b spring1.frame_a",
        "bar2.frame_b spring3.frame_a",
        "body1.frame_a spring2.frame_b",
        "spring1.frame_b spring2.frame_a spring3.frame_b",
        world=mb.World(),
        bar1=mb.FixedTranslation(r=(0.3, 0, 0)),
        bar2=mb.FixedTranslation(r=(0, 0, 0.3)),
        spring1=mb.Spring(c=20, s_unstretched=0.1),
        spring2=mb.Spring(c=40, s_unstretched=0.1),
        spring3=mb.Spring(c=20, s_unstretched=0.1),
        body1=mb.Body(m=0.8, r_CM=(0, -0.2, 0), I=0.1, initial={"r_0": (0.5, -0.3, 0)}),
    )


def planar_fourbar():
    """With an ordinary joint where the library needs a special one."""
    bars = (0.4, 0, 0), (0.1, 1.1, 0), (-0.15, 1, 0), (0.65, 0.1, 0)
    return system(
        "world.frame_b body3.frame_a revolute1.frame_a",
        "revolute1.frame_b body1.frame_a",
        "body1.frame_b revolute2.frame_a",
        "revolute2.frame_b body2.frame_a",
        "body2.frame_b revolute4.frame_b",
        "body3.frame_b revolute3.frame_a",
        "revolute3.frame_b body4.frame_a",
        "body4.frame_b revolute4.frame_a",
        "damper.flange_a revolute1.support",
        "damper.flange_b revolute1.axis",
        world=mb.World(),
        damper=rot.Damper(d=0.1),
        revolute1=mb.Revolute(initial={"phi": 0, "w": 0}),
        **{f"revolute{k}": mb.Revolute() for k in (2, 3, 4)},
        **{f"body{k}": mb.BodyBox(r=r, width=0.05) for k, r in enumerate(bars, 1)},
    )


MSL = {
    "Pendulum": pendulum,
    "PendulumWithSpringDamper": pendulum_with_spring_damper,
    "FreeBody": free_body,
    "ThreeSprings": three_springs,
    "PlanarFourbar": planar_fourbar,
}


@pytest.mark.filterwarnings("error", "ignore:The mechanism has 3 redundant")
@both_solvers
@pytest.mark.parametrize("name", MSL)
def test_library_example(reference, name, solver):
    """The published runs have errors of their own, which their sheets give for each column."""
    table = pd.read_csv(reference / "msl" / f"{name}.csv", index_col="time")
    table = table[~table.index.duplicated()]
    sheet = (reference / "msl" / f"{name}.md").read_text(encoding="utf-8")
    result = ac.simulate(MSL[name](), table.index[-1], times=table.index, rtol=1e-9, solver=solver)
    for column, published in table.items():
        own_error = float(re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)[1])
        path = re.sub(r"\[(\d)]", lambda found: f"[{int(found[1]) - 1}]", column)
        ours = result[path.replace("body.body", "body")]
        assert abs(ours - published).max() <= (1.1 * own_error + 2e-6) * np.ptp(published)
