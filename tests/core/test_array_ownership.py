"""No array that a user gives or gets is shared with a result."""

import numpy as np
import pytest
from helpers import rc
from numpy.testing import assert_array_equal

import acausal as ac
from acausal.core import arrays


@pytest.fixture(scope="module")
def owners(tmp_path_factory):
    model, file = ac.compile(rc()), tmp_path_factory.mktemp("arrays") / "run.npz"
    (result := ac.simulate(model, 1)).save(file)
    return {
        "result": result,
        "data": ac.read(file),
        "runs": ac.sweep(model, 1, {"r.R": [1, 2]}),
        "table": ac.Table([1, 2], [3, 4]),
        "slopes": ac.sensitivity(model, 1, wrt="r.R"),
        "spread": ac.propagate(model, 1, {"r.R": ac.Normal(1, 0.01)}, outputs="c.v"),
        "check": ac.verify(model, 1),
    }


@pytest.mark.parametrize(
    "expression",
    [
        *(f"{owner}.t" for owner in ("result", "data", "runs", "slopes", "spread", "check")),
        *(f"{owner}[{name!r}]" for owner in ("result", "data", "runs") for name in ("c.v", "*.v")),
        *("data['time']", "result['r.R']", "result.final['*.v']", "result.at(0.5)['*.v']"),
        *("runs['r.R']", "runs.values['r.R']", "runs.final['c.v']", "runs.grid('c.v')"),
        *("runs.ends", "table.axes[0]", "table.values", "slopes.matrix"),
    ],
)
def test_scaling_an_array_in_place_leaves_its_owner_alone(owners, expression):
    array = eval(expression, dict(owners))
    before = array.copy()
    array *= 1000
    assert not np.array_equal(array, before)
    assert_array_equal(eval(expression, dict(owners)), before)


def test_a_large_array_of_a_sweep_is_read_only(owners, monkeypatch):
    monkeypatch.setattr(arrays, "_MAX_COPIED", 10)
    with pytest.raises(ValueError, match="read-only"):
        owners["runs"]["c.v"][0] *= 1000


def test_given_arrays_may_be_changed_afterwards():
    given = np.array([0.5, 1.0])
    result = ac.simulate(rc(), 1, times=given)
    runs, table = ac.sweep(rc(), 1, {"r.R": given}, times=given), ac.Table(given, given)
    given *= 1000
    assert_array_equal([result.t, runs.t, runs["r.R"], *table.axes, table.values], [[0.5, 1]] * 5)


def test_a_provenance_may_be_changed(owners):
    for owner in owners["result"], owners["data"]:
        owner.provenance["solver"].clear()
        assert owner.provenance["solver"]["stop"] == 1
