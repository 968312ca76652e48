"""Columns whose titles tell their units in words."""

import warnings

import pytest
from acausal.components import blocks
from pytest import approx

import acausal as ac


@pytest.fixture
def written(tmp_path):
    def write(header, rows="0,0\n12,10\n24,0"):
        (tmp_path / "day.csv").write_text(f"{header}\n{rows}\n", "utf-8")
        return tmp_path / "day.csv"

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield write


@pytest.mark.parametrize(
    ("title", "seconds"),
    [
        *[(title, 3600) for title in ("hour", "HOURS", "ElapsedHours", "hour_of_day", "sim_hrs")],
        *[(title, 60) for title in ("minutes", "Time (min.)", "minutes since start")],
        ("days", 86400),
        ("Time (weeks)", 604800),
        ("millis", 1e-3),
    ],
)
def test_a_unit_s_name_as_a_title_is_that_unit(written, title, seconds):
    file = written(f"{title},Outdoor (°C)")
    table = ac.Table.read(file)
    assert (table(12 * seconds), table.units[0]) == (approx(283.15), "s")
    assert ac.read(file).t == approx([0, 12 * seconds, 24 * seconds])
    assert ac.Table.read(file, units={title: ""}).axes[0].tolist() == [0, 12, 24]


@pytest.mark.parametrize("title", ["h", "d", "T_min", "km_per_hour", "second moment"])
def test_other_axes_stay_as_written(written, title):
    assert ac.Table.read(written(f"{title},y")).axes[0].tolist() == [0, 12, 24]


@pytest.mark.parametrize(
    ("title", "seconds"),
    [
        *[(title, 3600) for title in ("operating_hours", "Betriebsstunden", "runtime_h")],
        ("age_days", 86400),
        ("uptime_ms", 1e-3),
        ("Time (in minutes)", 60),
    ],
)
def test_a_duration_has_the_unit_of_its_title(written, title, seconds):
    file = written(f"{title},y")
    assert ac.Table.read(file).axes[0][1] == approx(12 * seconds)
    assert ac.read(file, time=0).t[1] == approx(12 * seconds)


def test_a_duration_that_is_not_the_time_stays_as_written(written):
    assert ac.read(written("operating_hours,y"))["operating_hours"].tolist() == [0, 12, 24]


@pytest.mark.parametrize("title", ["month", "amp_hours", "Time of day", "Jahr"])
def test_a_title_that_only_mentions_a_unit_is_no_time_in_seconds(written, title):
    file = written(f"{title},y")
    with pytest.raises(ac.DataError, match="units="):
        ac.read(file, time=title)
    assert ac.read(file, time=title, units={title: "h"}).t[1] == 12 * 3600

    def run(source):
        return ac.simulate(blocks.Gain(k=1, u=source), 12)["y"][-1]

    table = ac.Table.read(file)
    assert table(12) == 10
    for source in (table, table(ac.time - 1), blocks.TimeTable(table=table)):
        with pytest.raises(ac.ModelError, match="units="):
            run(source)
    assert run(ac.Table.read(file, units={title: ""})) == approx(10)


def test_a_count_of_months_can_be_looked_up_by_a_number(written):
    class Season(ac.Component):
        month = ac.Parameter("1", default=11)
        demand = ac.Parameter(default=ac.Table.read(written("month,y")))
        y = ac.Variable()

        def equations(self):
            yield self.y == self.demand(self.month + 1)

    assert ac.simulate(Season(), 1)["y"][-1] == approx(10)


@pytest.mark.parametrize("title", ["Time of day", "Time (ticks)"])
def test_a_file_whose_time_is_in_doubt_can_be_looked_at(written, title):
    data = ac.read(written(f"{title},y"))
    assert (data["y"][1], data[0][1]) == (10, 12)
    with pytest.raises(ac.DataError, match="units="):
        data.t  # noqa: B018


def test_fields_of_a_date_are_no_time(written):
    data = ac.read(written("day,hour,y", "1,22,5\n1,23,6\n2,0,7"))
    assert data["hour"].tolist() == [22, 23, 0]
    with pytest.raises(ac.DataError, match="clearly the time"):
        data.t  # noqa: B018


@pytest.mark.parametrize(
    ("unit", "kelvin"),
    [
        *[(unit, 283.15) for unit in ("Deg. C", "deg. Celsius", "degs C", "degrees centigrade")],
        ("DEG. F", (10 + 459.67) / 1.8),
    ],
)
def test_abbreviated_degrees(written, unit, kelvin):
    data = ac.read(written(f"Time (hrs.),Outdoor ({unit})"))
    assert (data.t[1], data["Outdoor"][1]) == approx((12 * 3600, kelvin))
