"""Events in saved results, and the metadata file of a CSV file."""

import shutil

import numpy as np
import pytest
from helpers import rc
from numpy.testing import assert_array_equal

import acausal as ac
from acausal.io import saved_events as events
from acausal.simulation.stepping import event_recording as event_log
from acausal.simulation.stepping import recording as event_values

each_format = pytest.mark.parametrize("name", ["run.csv", "run.npz", "run.mat"])


class Ball(ac.Component):
    h = ac.Variable("m", start=5)
    v = ac.Variable("m/s", start=0)

    def equations(self):
        yield ac.der(self.h) == self.v
        yield ac.der(self.v) == -10
        yield ac.when(self.h < 0, ac.assign(self.v, -0.5 * ac.pre(self.v)))
        yield ac.when(ac.time > 2.25, ac.terminate("time is up"))


class Counter(ac.Component):
    n = ac.Discrete(start=0)
    x = ac.Variable(start=0)
    y = ac.Variable()

    def equations(self):
        yield ac.when(ac.sample(1), ac.assign(self.n, ac.pre(self.n) + 1))
        yield ac.der(self.x) == 1
        yield self.y == 3 * self.n + ac.time


def described(series):
    each = [
        (e.time, e.source, e.parts, e.condition, e.before.t, dict(e.before), dict(e.after), repr(e))
        for e in series.events
    ]
    return each, series.events.dropped, series.terminated


@pytest.fixture(scope="module")
def ball():
    return ac.simulate(Ball(), 3)


@each_format
def test_events_come_back_as_they_were(ball, tmp_path, name):
    ball.save(tmp_path / name)
    data = ac.read(tmp_path / name)
    assert described(data) == described(ball)
    assert isinstance(data.events, ac.EventList) and isinstance(data.events[0], ac.Event)
    assert data.events[0].after["*"] == pytest.approx([0, 5], abs=1e-5)
    data.save(tmp_path / "part.npz", "v")
    again = ac.read(tmp_path / "part.npz", units={"v": "km/s"})
    assert dict(again.events[1].before) == {"v": pytest.approx(-5000, rel=1e-6)}
    assert again.terminated == "time is up"


@each_format
@pytest.mark.parametrize("stop", [0.5, 1.5])
def test_no_event_or_one_event_of_one_series(tmp_path, name, stop):
    result = ac.simulate(Ball(), stop, outputs=["v"])
    result.save(tmp_path / name)
    assert len(result.events) == int(stop)
    assert described(ac.read(tmp_path / name)) == described(result)


@pytest.fixture
def replays(monkeypatch):
    """Small limits, so that a short run is like a long one. It lists the runs for saving."""
    monkeypatch.setattr(event_log, "_KEPT_AT_EACH_END", 150)
    found, replay = [], event_values._replay_events
    monkeypatch.setattr(event_values, "_replay_events", lambda *a: found.append(replay(*a)))
    return found


@each_format
@pytest.mark.parametrize("shown_bytes", [1, 1e4])
def test_one_more_run_gives_the_values_of_all_events(
    replays, monkeypatch, tmp_path, name, shown_bytes
):
    monkeypatch.setattr(event_log, "_SHOWN_BYTES", shown_bytes)
    ac.simulate(Counter(), 999.5).save(tmp_path / name)
    found = ac.read(tmp_path / name).events
    t = np.r_[0:150, 850:1000]
    assert (len(replays), found.dropped) == (1, 700)
    assert_array_equal([event.time for event in found], t)
    assert [event.before["y"] for event in found] == pytest.approx(4 * t)
    assert [event.after["y"] for event in found] == pytest.approx(4 * t + 3)


@each_format
def test_values_beyond_the_limit_are_left_out_in_the_middle(monkeypatch, tmp_path, name):
    monkeypatch.setattr(events, "_MAX_SAVED_VALUES", 60)
    result = ac.simulate(Counter(), 29.5, times=2)
    with pytest.warns(ac.ModelWarning, match="30 events, but .* only 10 of them. Save fewer"):
        result.save(tmp_path / name)
    found = ac.read(tmp_path / name).events
    assert [found[k].before["n"] for k in (0, 4, 25, 29)] == [0, 4, 25, 29]
    with pytest.raises(ac.DataError, match="not those at 5 s"):
        found[5].before["n"]
    result.save(tmp_path / name, "n")
    assert [event.before["n"] for event in ac.read(tmp_path / name).events] == list(range(30))


def test_a_csv_opens_without_its_metadata(ball, tmp_path):
    ball.save(tmp_path / "run.csv")
    (tmp_path / "run.csv.acausal.json").unlink()
    data = ac.read(tmp_path / "run.csv")
    assert (dict(data.units), data.events, data.provenance) == (dict(ball.units), [], None)
    assert_array_equal([data.t, *data["*"]], [ball.t, *ball["*"]])


def test_metadata_of_other_data_are_not_trusted(ball, tmp_path):
    ball.save(tmp_path / "run.csv")
    ac.simulate(rc(), 1).save(tmp_path / "other.csv")
    shutil.copy(tmp_path / "other.csv", tmp_path / "run.csv")
    with pytest.warns(ac.ModelWarning, match="belongs to other data"):
        data = ac.read(tmp_path / "run.csv")
    assert ("c.v" in data, data.events, data.provenance, data.terminated) == (True, [], None, None)
    for text in ("{", "[]", '{"acausal_format": 2}'):
        (tmp_path / "run.csv.acausal.json").write_text(text)
        with pytest.warns(ac.ModelWarning, match="is damaged"):
            assert "c.v" in ac.read(tmp_path / "run.csv")


def test_other_line_ends_keep_the_metadata(ball, tmp_path):
    ball.save(path := tmp_path / "run.csv")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert described(ac.read(path)) == described(ball)


def test_neither_file_changes_if_one_cannot_be_written(ball, tmp_path):
    (tmp_path / "run.csv").write_text("old")
    (tmp_path / "run.csv.acausal.json").mkdir()
    with pytest.raises(ac.DataError, match="a folder"):
        ball.save(tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["log.csv", "log.npz", "log.png"])
def test_a_read_only_file_is_not_replaced(ball, tmp_path, name):
    (path := tmp_path / name).write_text("measured")
    path.chmod(0o444)
    with pytest.raises(ac.DataError, match="read-only"):
        ball.plot(file=path) if name == "log.png" else ball.save(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "measured")]
