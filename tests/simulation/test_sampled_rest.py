"""Steady states of sampled position loops, which Newton's method alone does not find."""

import runpy
from pathlib import Path

import pytest

import acausal as ac

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_an_arm_rests_at_its_targets():
    example = runpy.run_path(str(EXAMPLES / "robot_arm.py"))
    model = ac.compile(example["model"])
    assert ac.steady_state(model)["joint[*].phi"] == pytest.approx(example["FIRST"], abs=1e-9)
    result = ac.simulate(model, 0.1, initial="steady", times=11)
    assert abs(result["joint[*].w"]).max() < 1e-9


def test_a_slide_that_hunts_can_rest_within_one_step_of_its_encoder():
    model = ac.compile(runpy.run_path(str(EXAMPLES / "positioning.py"))["model"])
    point = ac.steady_state(model)
    assert point["slide.s"] == pytest.approx(0.1, abs=0.25e-3)
    assert abs(point["drive.f"]) < 4
    assert ac.simulate(model, 20, initial=point)["slide.s"] == pytest.approx(point["slide.s"])
