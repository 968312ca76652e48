"""Every release must open the files of all earlier ones. Those in `saved/` are synthetic.

Add those of a new release with `python tests/test_saved_files.py`. Never write old ones again.
`saved/format-2` holds a run with events in that format of results.
"""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_follows, rc
from scipy.io import loadmat

import acausal as ac

pytestmark = pytest.mark.quick

SAVED = Path(__file__).parents[1] / "saved"
RELEASES = sorted(SAVED.glob("[0-9]*/"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda f: f.name)
T = np.linspace(0, 2, 21)


def charging(t):
    """5 V through 2 ohm into 0.25 F."""
    return 5 * (1 - np.exp(-t / 0.5))


def model():
    return rc(v=5, R=1, C=0.25)


def experiment():
    """A fit knows its samples by their bits, so these are rounded to be the same everywhere."""
    noise = 1e-3 * (-1) ** np.arange(len(T))
    return ac.Experiment(T, measured={"c.v": (charging(T) + noise).round(6)}, name="synthetic")


def save_all(folder):
    options = {"parameters": {"r.R": 2}}
    result = ac.simulate(model(), 2, times=T, rtol=1e-9, outputs=["c.v", "r.i"], **options)
    linear = ac.linearize(model(), ["source.v"], ["r.i"], states=["c.v"], at="steady", **options)
    for suffix in ("csv", "npz", "mat"):
        result.save(folder / f"result.{suffix}")
    for suffix in ("npz", "mat"):
        linear.save(folder / f"linear.{suffix}")
    ac.fit(model(), experiment(), {"r.R": 1.0}).save(folder / "fit.toml")


def contents(file):
    """As another program sees a file."""
    if file.suffix == ".toml":
        return tomllib.loads(file.read_text("utf-8"))
    if file.suffix == ".csv":
        titles = dict.fromkeys(file.read_text("utf-8").splitlines()[0].split(","))
        metadata = file.with_suffix(".csv.acausal.json")
        return titles | (contents(metadata) if metadata.exists() else {})
    if file.suffix == ".json":
        return json.loads(file.read_text("utf-8"))
    if file.suffix == ".mat":
        return {k: v for k, v in loadmat(file, squeeze_me=True).items() if k[0] != "_"}
    with np.load(file) as arrays:
        return dict(arrays)


def keys_of(entries, prefix=""):
    for key, value in entries.items():
        yield prefix + key
        value = json.loads(str(value)) if key == "acausal_provenance" else value
        yield from keys_of(value, f"{prefix}{key}/") if isinstance(value, dict) else ()


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    save_all(folder := tmp_path_factory.mktemp("saved"))
    return folder


def test_this_release_has_its_files():
    assert (SAVED / ac.__version__).is_dir(), "write them with `python tests/test_saved_files.py`"


@each_release
@pytest.mark.parametrize("suffix", ["csv", "npz", "mat"])
def test_a_result_opens_whole(folder, suffix):
    data = ac.read(folder / f"result.{suffix}")
    assert (data.names, dict(data.units)) == (["c.v", "r.i"], {"c.v": "V", "r.i": "A"})
    assert np.array_equal(data.t, T)
    assert_follows(data["*"], [charging(T), (5 - charging(T)) / 2], 1e-7)
    arrays = contents(folder / "result.npz")
    assert np.array_equal(data["*"], arrays["values"])
    assert data.provenance == json.loads(str(arrays["acausal_provenance"]))
    assert data.provenance["version"] == folder.name
    assert (data.events, data.events.dropped, data.terminated) == ([], 0, None)
    assert data.provenance["parameters"]["overridden"] == {"r.R": 2}


@pytest.mark.parametrize("suffix", ["csv", "npz", "mat"])
def test_a_result_of_format_2_opens_with_its_events(suffix):
    """A ball falls from 5 m under 10 m/s², and keeps half of its speed at each bounce."""
    data = ac.read(SAVED / "format-2" / f"ball.{suffix}")
    assert (data.names, dict(data.units)) == (["h", "v"], {"h": "m", "v": "m/s"})
    assert (data.terminated, data.events.dropped) == ("time is up", 0)
    assert [event.time for event in data.events] == pytest.approx([1, 2, 2.25], rel=1e-6)
    assert [event.before["v"] for event in data.events] == pytest.approx([-10, -5, 0], abs=1e-5)
    assert [event.after["v"] for event in data.events] == pytest.approx([5, 2.5, 0], abs=1e-5)
    assert (data.events[0].parts, data.provenance["model"]["name"]) == (["Ball"], "Ball")
    assert "self.h < 0" in data.events[0].condition


@each_release
@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_a_linear_model_opens_whole(folder, suffix, today):
    numbers = {"A": -2, "B": 2, "C": -0.5, "D": 0.5, "x0": 5, "u0": 5, "y0": 0, "rates": 0, "t": 0}
    texts = {"states": "c.v", "inputs": "source.v", "outputs": "r.i"}
    texts |= {"state_units": "V", "input_units": "V", "output_units": "A"}
    for arrays in (contents(each / f"linear.{suffix}") for each in (folder, today)):
        found = {name: np.asarray(value).item() for name, value in arrays.items()}
        assert {name: found[name] for name in numbers} == pytest.approx(numbers, abs=1e-9)
        assert {name: found[name] for name in texts} == texts
        assert json.loads(found["acausal_provenance"])["parameters"]["overridden"] == {"r.R": 2}


@each_release
def test_a_fit_still_sets_a_run_and_knows_its_data(folder):
    options = ac.read_config(folder / "fit.toml")
    assert options["parameters"] == contents(folder / "fit.toml")["parameters"]
    assert options["rtol"] == 1e-8
    assert_follows(ac.simulate(model(), 2, times=T, **options)["c.v"], charging(T), 1e-4)
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        check = ac.validate(model(), experiment(), **options)
    assert check.rmse["c.v"] == pytest.approx(1e-3, rel=0.02)


@each_release
def test_the_files_of_today_lack_no_entry_of_earlier_ones(folder, today):
    for file in folder.iterdir():
        old, new = (set(keys_of(contents(each / file.name))) for each in (folder, today))
        assert old - new == set(), file.name


if __name__ == "__main__":
    (SAVED / ac.__version__).mkdir(parents=True)
    save_all(SAVED / ac.__version__)
