"""Records as people have them, and what is wrong with them."""

import numpy as np
import pandas as pd
import pint
import pytest
from helpers import assert_names, message_of
from pytest import approx
from test_fit import BOTH, T, controller, warming

import acausal as ac

UNITS = pint.UnitRegistry()
TRUTH = {"sink.R": 3, "case.C": 160}


def write_log(path, power=20, R=3, noise=0.0):
    celsius = (
        warming(T, R, power=power) - 273.15 + np.random.default_rng(power).normal(0, noise, len(T))
    )
    table = {"Time (min)": T / 60, "Power (mW)": 1000.0 * power, "Case (degC)": celsius}
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def logged(path, **options):
    return ac.Experiment.read(path, {"loss.Q_flow": "Power"}, {"case.T": "Case"}, **options)


def test_straight_from_a_file(tmp_path):
    test = logged(write_log(tmp_path / "log.csv"), sigma="0.1 degC")
    assert ac.fit(controller(), test, BOTH).parameters == approx(TRUTH)
    assert (test.name, test.sigma["case.T"], len(test.plot().axes)) == ("log.csv", approx(0.1), 2)


def test_a_stretch_of_a_file_with_its_own_start(tmp_path):
    data = ac.read(write_log(tmp_path / "log.csv"))
    test = ac.Experiment.read(
        data, {"loss.Q_flow": "20 W"}, {"case.T": "Case"}, between=("5 min", None), start=0
    )
    assert test.t[0] == approx(300)
    assert ac.fit(controller(), test, BOTH).parameters == approx(TRUTH)


def test_samples_in_other_units_and_containers():
    celsius, m = warming(T) - 273.15, controller()
    for test in (
        ac.Experiment(T / 60 * UNITS.minute, {"loss.Q_flow": 20},
                      {"case.T": UNITS.Quantity(celsius, "degC")}),
        ac.Experiment(list(T / 60), {m.loss.Q_flow: [20] * len(T)}, {m.case.T: pd.Series(celsius)},
                      units={"t": "min", m.case.T: "degC"}),
        ac.Experiment(T, {"loss.Q_flow": "0.02 kW"}, {"*.port_a.T": warming(T)[None]}),
    ):  # fmt: skip
        assert ac.fit(m, test, BOTH).parameters == approx(TRUTH)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"measured": {"y": [1, 2]}}, ["y has 2 samples", "t has 3", "lengths"]),
        ({"inputs": {"u": [1, 2, 3, 4]}}, ["u has 4 samples", "t has 3"]),
        ({"sigma": [1, 2]}, ["sigma of y", "2 values"]),
        ({"sigma": 0}, ["sigma of y", "above 0"]),
        ({"sigma": {"z": 1}}, ["sigma=", "'z'"]),
        ({"sigma": "1 V", "units": {"y": "K"}}, ["sigma=", "V"]),
        ({"t": [0, 2, 1]}, ["increasing order", "1 s at index 2 follows 2 s"]),
        ({"t": [0, 1, 1]}, ["increasing order", "index 2"]),
        ({"t": [0, np.nan, 1]}, ["index 1 is NaN"]),
        ({"units": {"t": "m"}}, ["times", "no unit of time"]),
        ({"units": {"y": "blorp"}}, ["blorp"]),
        ({"measured": {"y": [np.nan] * 3}}, ["y has no sample"]),
        ({"measured": {"y": [1, np.inf, 1]}}, ["infinite at index 1"]),
        ({"measured": {"y": ["a", "b", "c"]}}, ["y", "numbers"]),
        ({"measured": {}}, ["measured= names nothing"]),
        ({"inputs": {"u": [1, 2, 3]}, "method": "zoh"}, ["zoh", "previous"]),
        ({"start": 1}, ["start=", "after the first sample"]),
    ],
)
def test_a_record_that_makes_no_sense(arguments, words):
    given = {"t": [0, 1, 2], "measured": {"y": [1, 2, 3]}} | arguments
    assert_names(message_of(lambda: ac.Experiment(**given), ac.DataError), *words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"measured": {"case.TT": T}}, ["measured=", "case.TT", "case.T'"]),
        ({"inputs": {"los.Q_flow": T}}, ["inputs=", "los"]),
        ({"inputs": {"sink.R": T}}, ["sink.R is a parameter"]),
        ({"units": {"case.T": "rpm"}}, ["case.T", "rad/s", "K"]),
        ({"inputs": {"loss.Q_flow": T * UNITS.volt}}, ["loss.Q_flow", "W"]),
        ({"sigma": "1 V"}, ["case.T", "V"]),
        ({"parameters": {"sink.X": 1}}, ["parameters=", "sink.X"]),
        ({"initial": {"case.X": 1}}, ["initial=", "case.X"]),
        ({"estimate": ["initial(case.X)"]}, ["estimate=", "case.X"]),
    ],
)
def test_a_record_that_does_not_suit_the_model(arguments, words):
    tests = [ac.Experiment(T, **{"measured": {"case.T": T}} | own) for own in ({}, arguments)]
    assert_names(message_of(lambda: ac.fit(controller(), tests, BOTH)), "experiment 1", *words)


def test_a_column_that_the_file_lacks(tmp_path):
    path = write_log(tmp_path / "log.csv")
    message = message_of(lambda: ac.Experiment.read(path, {}, {"case.T": "Kase"}), ac.DataError)
    assert_names(message, "Kase", "Case")
