"""Peaks, means and integrals of sampled series. All data are synthetic."""

import numpy as np
import pytest
from helpers import rc
from scipy.integrate import quad

import acausal as ac

pytestmark = pytest.mark.quick

SIX = "max", "min", "peak_to_peak", "mean", "rms", "integral"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "log.csv").write_text(text.replace(" ", "\n") + "\n")
        return ac.read(tmp_path / "log.csv")

    return read


@pytest.mark.parametrize("seed", range(5))
def test_uneven_samples_agree_with_quadrature_of_their_lines(seed, tmp_path):
    random = np.random.default_rng(seed)
    t, y = np.cumsum(random.exponential(size=12)), random.normal(size=12)
    np.savez(tmp_path / "log.npz", time=t, y=y)
    data = ac.read(tmp_path / "log.npz")
    start, stop = np.sort(random.uniform(t[0], t[-1], 2))
    corners = t[(start < t) & (t < stop)]
    values = np.interp([start, *corners, stop], t, y)
    area, square = (
        quad(lambda x, n=n: np.interp(x, t, y) ** n, start, stop, points=corners)[0] for n in (1, 2)
    )
    length = stop - start
    right = max(values), min(values), np.ptp(values), area / length, (square / length) ** 0.5, area
    found = [getattr(data, method)("y", start, stop) for method in SIX]
    assert found == pytest.approx(right, rel=1e-10)
    assert {type(each) for each in found} == {float}


def test_a_window_holds_only_the_inner_side_of_a_jump(read):
    data = read("time,v 0,0 0.3,0 0.3,4 0.7,4 0.7,-1 1,-1 1,9")
    assert (data.min("v"), data.max("v"), data.max("v", start=0.8)) == (-1, 9, 9)
    assert data.peak_to_peak("v", "300 ms", "700 ms") == 0
    assert data.max("v", stop=0.1 + 0.2) == 0
    assert data.peak_to_peak("v", 0.3, 0.3) == 4
    assert data.mean("v") == pytest.approx(1.3)
    assert data.rms("v") == pytest.approx(6.7**0.5)


def test_patterns_and_vectors_give_arrays(read):
    data = read("time,r[0],r[1],q 0,0,2,7 2,4,2,7")
    assert data.mean("r", stop=1).tolist() == [1, 2]
    assert data.max("*").tolist() == [4, 2, 7]
    assert data.integral("r[*]").tolist() == [4, 4]


def test_blank_cells_are_bridged_but_not_extrapolated(read):
    data = read("time,a,b,c 0,0,, 1,,1, 2,4,3, 3,4,,")
    assert (data.integral("a"), data.max("a", stop=1)) == (8, 2)
    assert (data.max("b"), data.min("b", start=0.5), data.mean("b", 1, 2)) == (3, 1, 2)
    with pytest.raises(ac.DataError, match="'b' has values only from 1 to 2 s"):
        data.mean("b")
    with pytest.raises(ac.DataError, match="'b' has values only from 1 to 2 s"):
        data.max("b", start=2.5)
    for method in (data.max, data.mean):
        with pytest.raises(ac.DataError, match="'c' has no values"):
            method("c")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u,v 1,5 2,7 3,6", "no column that is clearly the time"),
        ("time,v 0,5 2,7 1,6", "goes back from 2 to 1 s"),
        ("time,v 0,5 ,7 1,6", "a value without a time"),
    ],
)
def test_without_usable_times_there_are_only_whole_extremes(read, text, cause):
    data = read(text)
    assert (data.min("v"), data.max("v")) == (5, 7)
    with pytest.raises(ac.DataError, match=cause):
        data.mean("v")
    with pytest.raises(ac.DataError, match=cause):
        data.max("v", start=0.5)


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ({"stop": "3 s"}, "stop='3 s' is outside .* 0 to 2 s"),
        ({"start": np.nan}, "start=nan is outside"),
        ({"start": "1 V"}, "start: "),
        ({"start": 1.5, "stop": 1}, "start=1.5 lies after stop=1"),
        ({"start": 1, "stop": 1}, "needs a stretch of time"),
    ],
)
def test_a_bad_window_is_refused(read, window, cause):
    with pytest.raises(ac.DataError, match=cause):
        read("time,v 0,1 2,3").mean("v", **window)


def test_a_result_has_them_too():
    result = ac.simulate(rc(v=5, R=2, C=0.25), 2)
    assert result.integral("r.i") == pytest.approx(1.25 * (1 - np.exp(-4)), rel=1e-4)
    assert result.max("c.v", stop="500 ms") == pytest.approx(5 * (1 - np.exp(-1)), rel=1e-4)
    with pytest.raises(ac.ModelError, match="outside"):
        result.rms("c.v", stop=3)
