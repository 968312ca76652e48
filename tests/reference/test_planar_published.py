"""Examples of the Modelica Standard Library 4.0 built in the plane, and Andrews' mechanism."""

import re

import numpy as np
import pandas as pd
import pytest
from acausal.components import planar as pl
from acausal.components import rotational as rot
from helpers import both_solvers, system
from test_published import published_solution

import acausal as ac

AT_REST = {"phi": 0, "w": 0}


def pendulum():
    return system(
        "world.frame_b rev.frame_a",
        "rev.frame_b body.frame_a",
        "rev.support damper.flange_a",
        "rev.axis damper.flange_b",
        world=pl.World(),
        rev=pl.Revolute(initial=AT_REST),
        damper=rot.Damper(d=0.1),
        body=pl.Body(m=1, I=0.001, r_CM=(0.5, 0)),
    )


def pendulum_with_spring_damper():
    return system(
        "world.frame_b bar1.frame_a",
        "bar1.frame_b damper1.frame_a revolute.frame_a spring1.frame_a",
        "revolute.frame_b prismatic.frame_a",
        "prismatic.frame_b body1.frame_a damper1.frame_b spring1.frame_b",
        world=pl.World(),
        bar1=pl.FixedTranslation(r=(0.3, 0)),
        revolute=pl.Revolute(initial=AT_REST),
        prismatic=pl.Prismatic(initial={"s": 0.5, "v": 0}),
        body1=pl.Body(m=1, I=1),
        spring1=pl.Spring(c=20, s_unstretched=0.2),
        damper1=pl.Damper(d=1),
    )


def steel_bar(x, y):
    length = np.hypot(x, y)
    mass = 7700 * 0.05**2 * length
    return pl.BodyShape(r=(x, y), r_CM=(x / 2, y / 2), m=mass, I=mass * (length**2 + 0.05**2) / 12)


def planar_fourbar():
    return system(
        "world.frame_b revolute1.frame_a body3.frame_a",
        "revolute1.frame_b body1.frame_a",
        "body1.frame_b revolute2.frame_a",
        "revolute2.frame_b body2.frame_a",
        "body2.frame_b revolute4.frame_b",
        "body3.frame_b revolute3.frame_a",
        "revolute3.frame_b body4.frame_a",
        "body4.frame_b revolute4.frame_a",
        "revolute1.support damper.flange_a",
        "revolute1.axis damper.flange_b",
        world=pl.World(),
        revolute1=pl.Revolute(initial=AT_REST),
        **{f"revolute{k}": pl.Revolute() for k in (2, 3, 4)},
        damper=rot.Damper(d=0.1),
        body1=steel_bar(0.4, 0),
        body2=steel_bar(0.1, 1.1),
        body3=steel_bar(-0.15, 1),
        body4=steel_bar(0.65, 0.1),
    )


MSL = {
    "Pendulum": pendulum,
    "PendulumWithSpringDamper": pendulum_with_spring_damper,
    "PlanarFourbar": planar_fourbar,
}


@both_solvers
@pytest.mark.parametrize("name", MSL)
def test_library_example(reference, name, solver):
    table = pd.read_csv(reference / "msl" / f"{name}.csv", index_col="time")
    sheet = (reference / "msl" / f"{name}.md").read_text(encoding="utf-8")
    result = ac.simulate(MSL[name](), table.index[-1], times=table.index, rtol=1e-9, solver=solver)
    for column, values in table.items():
        own_error = float(re.search(rf"`{re.escape(column)}` \| (\S+) \|", sheet)[1])
        assert abs(result[column] - values).max() <= (1.1 * own_error + 1e-6) * np.ptp(values)


def andrews():
    """Joint k has the angle qk. Only q1 is given; the others are assembled from rough guesses."""
    bodies = [
        (0.04325, 2.194e-6, (0.00092, 0), (0.007, 0)),
        (0.00365, 4.410e-7, (-0.0115, 0), (-0.028, 0)),
        (0.02373, 5.255e-6, (0.01043, -0.01874), (0, -0.035)),
        (0.00706, 5.667e-7, (0, -0.00579), (0, -0.02)),
        (0.07050, 1.169e-5, (0.02308, 0.00916), (0.04, 0)),
        (0.00706, 5.667e-7, (0.00579, 0), (0.02, 0)),
        (0.05498, 1.912e-5, (-0.00449, -0.01228), (0, -0.04)),
    ]
    guesses = enumerate([0, 0.5, 0.2, 0.5, -0.2, 1.2], 2)
    return system(
        "world.frame_b q1.frame_a",
        "b1.frame_b q2.frame_a",
        "B.frame_b q3.frame_a",
        "A.frame_b q5.frame_a q7.frame_a",
        "b5.frame_b q4.frame_a",
        "b7.frame_b q6.frame_a",
        *(f"q{k}.frame_b b{k}.frame_a" + " D.frame_a" * (k == 3) for k in range(1, 8)),
        "b2.frame_b p3.frame_a p4.frame_a p6.frame_a",
        *(f"p{k}.frame_b b{k}.frame_b" for k in (3, 4, 6)),
        "D.frame_b spring.frame_a",
        "C.frame_b spring.frame_b",
        "drive.flange q1.axis",
        world=pl.World(g=(0, 0)),
        A=pl.Fixed(r=(-0.06934, -0.00227)),
        B=pl.Fixed(r=(-0.03635, 0.03273)),
        C=pl.Fixed(r=(0.014, 0.072)),
        D=pl.FixedTranslation(r=(0.02, -0.018)),
        spring=pl.Spring(c=4530, s_unstretched=0.07785),
        drive=rot.Torque(tau=0.033),
        q1=pl.Revolute(initial={"phi": -0.0617138900142764496, "w": 0}),
        **{f"q{k}": pl.Revolute(guess={"phi": phi}) for k, phi in guesses},
        **{f"p{k}": pl.Revolute() for k in (3, 4, 6)},
        **{
            f"b{k}": pl.BodyShape(m=mass, I=inertia, r_CM=centre, r=tip)
            for k, (mass, inertia, centre, tip) in enumerate(bodies, 1)
        },
    )


@both_solvers
def test_andrews_mechanism(reference, solver):
    model = ac.compile(andrews())
    result = ac.simulate(model, 0.03, rtol=1e-10, solver=solver)
    assert len(model.states) == 2
    assert result["q1.a"][0] == pytest.approx(14222.4439199541)
    solution = published_solution(reference, "andrews")
    assert len(solution) == 27
    for name, value in solution.items():
        order = name.count("'")
        if name.startswith("λ"):  # the forces of the three pins on bodies 3, 4 and 6
            pin, axis = divmod(int(name[1]) - 1, 2)
            path, order = f"b{'346'[pin]}.frame_b.f[{axis}]", 2
        else:
            path = f"{name[:2]}.{('phi', 'w', 'a')[order]}"
        # The published accelerations and forces have about six digits.
        assert result.final[path] == pytest.approx(value, rel=(1e-7, 1e-6, 3e-6)[order]), name
