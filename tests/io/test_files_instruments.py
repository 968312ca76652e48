"""The layouts of oscilloscopes, cyclers, LabVIEW and weather files. All data are synthetic."""

import datetime
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import acausal as ac

pytestmark = pytest.mark.quick


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "log.txt").write_bytes("\r\n".join(lines).encode())
        return ac.read(tmp_path / "log.txt", **options)

    return read


SETTINGS = ["Record Length,3,Points", "Sample Interval,2e-3,s", ",,", "Source,{},"]
SETTINGS += ["Vertical Units,{},", "Horizontal Units,s,", ",,", ",,"]


def beside(source, unit, scale, step=2e-3):
    settings = "\n".join(SETTINGS).format(source, unit).split("\n")
    return [f"{each},{(k - 1) * step:.4f}, {scale * k:.2f}," for k, each in enumerate(settings)]


def test_settings_beside_the_samples(read):
    one, two = beside("CH1", "V", 0.5), beside("CH2", "mA", 2)
    assert dict(read(*one).units) == {"CH1": "V"}
    data = read(*map(",".join, zip(one, two, strict=True)))
    assert dict(data.units) == {"CH1": "V", "CH2": "A"}
    k = np.arange(8)
    assert_allclose([data.t, data["CH1"], data["CH2"]], [(k - 1) * 2e-3, k / 2, k * 2e-3])


@pytest.mark.parametrize(
    "text",
    [
        "Record Length,3,,Source,CH1,CH2\nSample Interval,1,,Second,Volt,Amp\n"
        "Vertical Unit,CH1:V,,-1,0,5\n,,,0,1,6\n,,,1,2,7",
        "Model,X1\nHorizontal Units,ms,\nVertical Units,mV,A\nLabel,,\n"
        "TIME,CH1,CH2\n-1000,0,5\n0,1000,6\n1000,2000,7",
        "Horizontal Units,s,,Horizontal Units,s\nVertical Units,V,,Vertical Units,A\n"
        "TIME,CH1,,TIME,CH2\n-1,0,,-1,5\n0,1,,0,6\n1,2,,1,7",
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Amp,-3e0,1e0\n2,0,5,\n3,1,6,\n4,2,7,",
        "CH1(V),CH2(A),t0 =-1.0e+00, tInc = 1.0e+00\n0,5,,\n1,6,,\n2,7,,",
        "Time(s),CH1(V),CH2(A),t0 = -1s, tInc = 1,\n-1,0,5\n0,1,6\n1,2,7",
        "Vertical Units,CH1:V,CH2:A\nHorizontal Units,us\nSource,CH1,CH2\nSecond,Value,Value\n"
        "-1,0,5\n0,1,6\n1,2,7",
        "in ms,CH1 in V,CH2 in A\n-1000,0,5\n0,1,6\n1000,2,7",
        ",CH1,CH2\nRevision:,0,0\nXUnits:,second,second\nYUnits:,Volt,Amp\n"
        "Max Bandwidth:,2E9,2E9\nData:,\n-1,0,5\n0,1,6\n1,2,7",
    ],
)
def test_layouts_of_oscilloscopes(read, text):
    data = read(text)
    assert_allclose([data.t, data["CH1"], data["CH2"]], [[-1, 0, 1], [0, 1, 2], [5, 6, 7]])
    assert (data.units["CH1"], data.units["CH2"]) == ("V", "A")


@pytest.mark.parametrize(
    "text",
    [
        '"Record Length",3,"Points",-1,0\n"Sample Interval",1,s,0,1\n"",,,1,2',
        "Revision:,0\nXUnits:,second\nYUnits:,Volt\nTime:,10:11:12:00\nData:,\n-1,0\n0,1\n1,2",
    ],
)
def test_a_record_that_does_not_name_its_channel(read, text):
    data = read(text)
    assert_array_equal([data.t, data["Value"]], [[-1, 0, 1], [0, 1, 2]])


def test_the_count_of_samples_has_no_unit(read):
    data = read("X,CH1,Start,Increment,", "Sequence,Volt,0,1", "0,5,", "1,6,")
    assert dict(data.units) == {"X": "", "CH1": "V"}


def test_samples_beyond_the_range(read):
    data = read("Time;A", "(ms);(V)", "", "0,0;1,5", "1,0;∞", "2,0;-∞")
    assert_array_equal(data["A"], [1.5, np.inf, -np.inf])


def test_a_short_log_below_many_settings(read):
    settings = [f"Limit {k}      0.5      1.5" for k in range(40)]
    data = read(*settings, "time/s\tI/mA", "0\t5", "1\t6", "2\t7")
    assert_allclose([data.t, data["I"]], [[0, 1, 2], [5e-3, 6e-3, 7e-3]])


def test_a_logger_s_row_of_statistics_is_not_taken_for_units(read):
    header = "TOA5,Mast,CR1000", "TIMESTAMP,Battery,Air", "TS,Volts,Deg C", ",Min,Avg"
    data = read(*header, "2024-03-15 10:00:00,12.5,20", "2024-03-15 10:01:00,12.4,21")
    assert_allclose([data["Battery"], data["Air"]], [[12.5, 12.4], [293.15, 294.15]])


def test_channels_with_different_times_need_a_choice(read):
    lines = list(map(",".join, zip(beside("A", "V", 1), beside("B", "V", 1, 1), strict=True)))
    with pytest.raises(ac.DataError, match="different times") as error:
        read(*lines)
    choices = re.findall("time='(.*?)'", str(error.value))
    assert [read(*lines, time=choice).t[2] for choice in choices] == [2e-3, 1]


def clock(seconds, form="%m/%d/%Y %H:%M:%S"):
    start = datetime.datetime(2024, 3, 15, 23, 59, 58)
    return (start + datetime.timedelta(seconds=float(seconds))).strftime(form)


PULSES = np.cumsum([0, 5, 5, *[0.01] * 30, 0.75, 30, 30])


@pytest.mark.parametrize("name", ["Test (Sec)", "Test Time (s)", "Total Time", "Dauer (s)"])
@pytest.mark.parametrize("stamp", ["DPt Time", "Date Time"])
@pytest.mark.parametrize("t", [PULSES, np.array([0, 1.4, 2.5, 4.1, 7.9]), 2.5 * np.arange(9)])
def test_a_cycler_s_own_time_is_preferred_to_a_clock_in_whole_seconds(read, name, stamp, t):
    rows = [f"{k}\t{clock(s)}\t{s % 10:.2f}\t{s:.2f}\t2" for k, s in enumerate(t)]
    data = read("Date of Test:\t03/15/2024", f"Rec#\t{stamp}\tStep (Sec)\t{name}\tI (A)", *rows)
    assert_allclose(data.t, t)
    assert data.integral("I") == pytest.approx(2 * t[-1])


def test_timestamps_replace_a_time_that_is_rounded(read):
    rows = [f"{s / 3600:.2f},{clock(s)},1" for s in range(0, 400, 10)]
    assert_array_equal(read("Time (h),Logged,v", *rows).t, np.arange(0, 400, 10))


def test_seconds_replace_hours_that_are_rounded(read):
    rows = [f"{s / 3600:.3f},{s},1" for s in range(0, 100, 10)]
    assert_array_equal(read("Time (h),Dauer (s),v", *rows).t, np.arange(0, 100, 10))


def test_an_even_time_is_kept_beside_a_computer_s_timestamps(read):
    jitter = np.random.default_rng(0).uniform(0, 0.03, 20)
    rows = [f"{k / 10},{clock(k / 10 + jitter[k], '%H:%M:%S.%f')},{k / 9}" for k in range(20)]
    assert_allclose(read("Time (s),Timestamp,Delay (s)", *rows).t, np.arange(20) / 10)


@pytest.mark.parametrize(("name", "date"), [("Cumulative Time", ""), ("Absolute", "2024-03-15 ")])
def test_the_time_of_the_whole_run_is_preferred_to_that_of_a_step(read, name, date):
    rows = [f"00:0{k % 3}:00,{date}00:0{k}:00,1" for k in range(8)]
    assert_array_equal(read(f"Time,{name},v", *rows).t, 60 * np.arange(8))


def test_milliseconds_in_a_column_of_their_own(read):
    rows = [f"{clock(k / 4)},{250 * (k % 4)},1" for k in range(1, 9)]
    assert_array_equal(read("Date Time,ms,v", *rows).t, np.arange(8) / 4)


def test_a_clock_that_repeats_beside_a_time_that_restarts_needs_a_choice(read):
    lines = ["Clock,Step (s),v", *(f"{clock(s)},{s % 10:.2f},1" for s in PULSES)]
    with pytest.raises(ac.DataError, match=r"repeats.*time='Clock' or time='Step'"):
        read(*lines)
    assert_allclose(read(*lines, time="Step").t, PULSES % 10)
    assert_array_equal(read(*lines, time="Clock").t, np.floor(PULSES))


@pytest.mark.parametrize("other", [[5, 3, 4, 6], [0.1, 0.2, 0.25, 0.3], [0, 100.5, 200, 300]])
def test_a_duration_that_does_not_follow_the_clock_is_no_time(read, other):
    rows = [f"{value},{clock(2 * k)}" for k, value in enumerate(other)]
    assert_array_equal(read("Run (s),Logged", *rows).t, [0, 2, 4, 6])


def test_a_count_of_unknown_ticks_is_not_preferred_to_the_test_time(read):
    data = read("Date_Time,Test_Time,v", "17000000000000000,5,1", "17000000100000000,15,2")
    assert_array_equal(data.t, [5, 15])


def test_a_date_without_its_time_is_a_gap(read):
    data = read("Date,Time,v", "2024-01-01,10:00,1", "2024-01-01,,2", "2024-01-02,10:00,3")
    assert_array_equal(data.t, [0, np.nan, 86_400])


@pytest.mark.parametrize(
    "cells",
    [
        ["  0d 00:00:01.0000", "  0d 23:00:00.2500", "  2d 01:00:00.0000"],
        ["0d 00:00:1", "0d 23:00:0.25", "2d 01:00:0"],
        ["0 days 00:00:01", "0 days 23:00:00.250000", "2 days 01:00:00"],
        ["0:00:01", "23:00:00.250000", "2 days, 1:00:00"],
        ["00:00:01", "23:00:00.25", "2.01:00:00"],
    ],
)
def test_durations_that_count_days(read, cells):
    data = read("n;Since;v", *(f"1;{cell};2" for cell in cells), time="Since")
    assert_array_equal(data.t, [1, 82_800.25, 176_400])


def test_records_indented_under_cycles_and_steps(read):
    data = read(
        "Cycle Index,Chg. Cap.(Ah)",
        ",Step Index,Step Type",
        ",,DataPoint,Time,Total Time,Current(A)",
        *["1,0.5", ",1,Rest", ",,1,00:00:00,00:00:00,0", ",,2,00:00:02,00:00:02,0"],
        *[",,3,00:00:04,00:00:04,0", ",2,CC Chg", ",,4,00:00:00,00:00:04,1.5"],
    )
    assert_array_equal([data.t, data["Current"]], [[0, 2, 4, 4], [0, 0, 0, 1.5]])


def labview(columns, *segments):
    lines = ["LabVIEW Measurement|", f"X_Columns|{columns}", "Date|2024/03/15", "Time|09:00:00"]
    lines += ["***End_of_Header***|", "|"]
    gap, x = ("|", "X_Value|") if columns == "Multi" else ("", "")
    for start, stamp, rows in segments:
        settings = {"Date": "2024/03/15", "Time": stamp, "X_Dimension": "Time", "X0": start}
        lines += [f"{key}|{value}|{gap}{value}|" for key, value in settings.items()]
        lines += [f"Y_Unit_Label|Volts|{gap}mA|", f"Delta_X|0.500000|{gap}0.500000|"]
        lines += ["***End_of_Header***|||", f"X_Value|U|{x}I|Comment", *rows, ""]
    return "\n".join(lines)


ROWS, LATER = ["|1.500000|10.000000", "|2.500000|20.000000"], ["|3.500000|30.000000"]


@pytest.mark.parametrize(("separator", "mark"), [("\t", "."), ("\t", ","), (",", ".")])
@pytest.mark.parametrize(
    "text",
    [
        labview("No", ("2.0E+0", "09:00:01.25", ROWS + LATER)),
        labview("No", ("2.0E+0", "09:00:01.25", ROWS), ("3.0E+0", "09:00:01.25", LATER)),
        labview("No", ("2.0E+0", "09:00:01.25", ROWS), ("2.0E+0", "09:00:02.25", LATER)),
        labview("One", ("0", "09:00:01", ["2.0|1.5|10", "2.5|2.5|20|valve open", "3.0|3.5|30"])),
        labview("Multi", ("0", "09:00:01", ["2.0|1.5|2.0|10", "2.5|2.5|2.5|20", "3|3.5|3|30"])),
    ],
    ids=["no X", "segments by X0", "segments by time", "one X", "several X"],
)
def test_labview(read, text, separator, mark):
    data = read(text.replace(".", mark).replace("|", separator))
    assert dict(data.units) == {"U": "V", "I": "A"}
    assert_allclose(
        [data.t, data["U"], data["I"]], [[2, 2.5, 3], [1.5, 2.5, 3.5], [0.01, 0.02, 0.03]]
    )


def test_labview_special_blocks_hold_no_samples(read):
    block = ["***Start_Special***", "Packet_Notes", "|7|8", "***End_Special***"]
    data = read(labview("No", ("0", "09:00:01", ROWS + block + LATER)).replace("|", "\t"))
    assert_array_equal([data.t, data["U"]], [[0, 0.5, 1], [1.5, 2.5, 3.5]])


def test_labview_settings_show_the_decimal_mark(read):
    text = labview("No", ("0", "09:00:01", ["|1.500|10.000", "|2.500|20.000"]))
    assert_array_equal(read(text.replace("|", "\t").replace(".", ","))["U"], [1.5, 2.5])


def test_labview_channels_with_different_steps_are_refused(read):
    text = labview("No", ("0", "09:00:01", ROWS)).replace("X|0.5", "X|0.1")
    with pytest.raises(ac.DataError, match="differ in Delta_X"):
        read(text.replace("|", "\t"))


def weather(per_hour, dates):
    kinds = "DESIGN CONDITIONS", "TYPICAL/EXTREME PERIODS", "GROUND TEMPERATURES", "HOLIDAYS"
    lines = ["LOCATION,Nowhere,-,X,Synthetic,0,50.0,8.0,1.0,100", *(f"{k},0" for k in kinds)]
    lines += ["COMMENTS 1,a", "COMMENTS 2,b", f"DATA PERIODS,1,{per_hour},Data,Sunday,1/1,12/31"]
    rest = "0,0,0,0,0,0,180,3.5,5,5,20,77777,9,999999999,0,0.05,0,88,999,0,0"
    for date, temperature in zip(dates, [10, 99.9, -5], strict=True):
        lines.append(f"{date},?9?9E0,{temperature},2,80,101300,0,1400,300,450,{rest}")
    return lines


@pytest.mark.parametrize(
    ("per_hour", "dates", "hours"),
    [
        (1, ["1995,1,31,23,60", "1995,1,31,24,60", "1983,2,1,1,60"], [743, 744, 745]),
        (1, ["2020,2,29,24,0", "2020,3,1,1,0", "2020,3,1,2,0"], [1440, 1441, 1442]),
        (1, ["2021,12,31,24,0", "2022,1,1,1,0", "2022,1,1,2,0"], [8760, 8761, 8762]),
        (2, ["2021,1,1,1,30", "2021,1,1,1,60", "2021,1,1,2,30"], [0.5, 1, 1.5]),
    ],
)
def test_weather(read, per_hour, dates, hours):
    data = read(*weather(per_hour, dates))
    assert_array_equal(data.t / 3600, hours)
    assert_allclose(data["dry_bulb_temperature"], [283.15, np.nan, 268.15])
    names = "Relative Humidity", "Pressure", "Global Horizontal Radiation", "Wind Direction"
    assert_allclose([data[name][0] for name in names], [0.8, 101_300, 450, np.pi])
    assert (data["Wind Speed"][0], data.units["Global Horizontal Radiation"]) == (3.5, "W/m^2")
    assert np.isnan(data["Albedo"]).all()


@pytest.mark.parametrize("has_date", [False, True])
def test_am_and_pm_in_a_column_of_their_own(tmp_path, has_date):
    rows = ["Time,Half,U", "11:30:00,AM,1", "12:30:00,PM,2", "1:30:00,PM,3"]
    dates = ["Date,", *["2024-01-30,"] * 3] if has_date else [""] * 4
    (path := tmp_path / "a.csv").write_text("\n".join(map(str.__add__, dates, rows)))
    assert list(ac.read(path).t) == [0, 3_600, 7_200]
