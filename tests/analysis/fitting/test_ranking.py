"""Structures that are ranked on synthetic records of a known one."""

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_names, message_of
from pytest import approx
from scipy import signal

import acausal as ac

T = np.linspace(0, 30, 301)


def record(seed):
    random = np.random.default_rng(seed)
    u = np.repeat(random.normal(size=31), 10)[: len(T)]
    y = signal.lsim(([4], [1, 1.2, 4]), u, T, interp=False)[1] + random.normal(0, 0.02, len(T))
    return ac.Experiment(T, {"plant.u": u}, {"plant.y": y}, method="previous")


def plant():
    m = ac.System("plant")
    levels = {"lag": blocks.FirstOrder(T=1, u=0), "swing": blocks.SecondOrder(w=1, D=0.5, u=0)}
    m.plant = ac.Variants(levels, default="lag")
    return m


CANDIDATES = {
    "lag": (plant(), ["plant.T", "plant.k"]),
    "swing": (plant(), ["plant.w", "plant.D"], {"variants": {"plant": "swing"}}),
    "box": 2,
}


def test_the_true_structure_wins():
    ranking = ac.rank(CANDIDATES, record(0), held_out=record(1))
    assert ranking.order("bic") == ["swing", "box", "lag"]
    assert ranking.order("aic")[-1] == ranking.order()[-1] == "lag"
    assert ranking.fits["swing"].parameters == approx({"plant.w": 2, "plant.D": 0.3}, rel=0.02)
    assert [ranking.held_out["swing"], ranking.held_out["box"]] == approx([0.02, 0.02], rel=0.15)
    assert 0 < ranking.aic["box"] - ranking.aic["swing"] + 15 < 30  # they share one scale
    assert_names(repr(ranking), "held-out", "swing", "ΔBIC")
    assert len(ranking.plot().axes) == 3


def test_a_candidate_that_fails_loses_no_other():
    with pytest.warns(ac.ModelWarning, match="'wrong'.*left out"):
        ranking = ac.rank({"wrong": (plant(), ["plant.X"]), **CANDIDATES}, record(0))
    assert (ranking.best, list(ranking.failures)) == ("swing", ["wrong"])
    assert "held_out" in message_of(lambda: ranking.order("held_out"))


def test_held_out_data_must_be_other_data():
    with pytest.warns(ac.ModelWarning) as told:
        ac.rank({"lag": CANDIDATES["lag"]}, record(0), held_out=record(0))
    assert "held_out= has data" in str(told[0].message)
    assert "(model, estimate)" in message_of(lambda: ac.rank({"lag": plant()}, record(0)))
