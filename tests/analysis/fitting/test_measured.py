"""Two public benchmark records, against the figures that were published for them."""

import measured
import numpy as np
import pytest
from pytest import approx

import acausal as ac


@pytest.fixture
def folder(reference):
    return reference / "measured" / "dynamic"


@pytest.mark.filterwarnings("ignore:The candidate")
def test_the_tanks_beat_the_best_black_box(folder):
    ranking = ac.rank(measured.tank_candidates(), measured.tank_record(folder, "Est"))
    parameters = ranking.fits[ranking.best].parameters
    check = ac.validate(measured.Tanks(), measured.tank_record(folder, "Val"), parameters)
    assert check.rmse["y"] < 0.33


def test_the_positioner_has_its_published_mass_and_friction(folder):
    m, first = measured.positioner(), measured.positioner_record(folder, "DATA_EMPS.mat")
    fit = ac.fit(m, first, measured.POSITIONER)
    assert list(fit.parameters.values()) == approx([95.1089, 203.5034, 20.3935, 3.1648], rel=0.05)
    second = measured.positioner_record(folder, "DATA_EMPS_PULSES.mat")
    published = 0.089409 * np.sqrt(np.nanmean(second.measured["control.y"] ** 2))
    assert ac.validate(m, second, fit.parameters, limits={"control.y": published}).passed
