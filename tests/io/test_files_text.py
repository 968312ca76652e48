"""Text files as people save them. All data here are synthetic."""

import ast
import datetime
import math
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import acausal as ac
from acausal.core.units.quantities import array_to_si

NAN = math.nan


@pytest.fixture
def read(tmp_path):
    def read(text, /, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return ac.read(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "time,v\n0,1.5\n1,2.5",
        '"time,v"\n"0,1.5"\n"1,2.5"\n',
        'Bench 3\n"time,""v"",note";;\n"0,""1,5"",a";;\n"1,""2,5"",""b, c""";;\n',
        '"time;v"\n"0;1,5"\n"1;2,5"\n',
        "time,v,Comment\n0,1.5\n1,2.5\n",
        "time,v,i\n0,1.5,0\n1,2.5,0\nv: voltage, measured at the cell\n",
        "sep=;\ntime;v\n0;1,5\n1;2,5\n",
        'time,v\n0,"1,5"\n1,"2,5"\n',
        "time v\n0,0 1,5\n1,0 2,5\n",
        "  time (s)    v (V)\n  --------  -----\n  0   1.5\n  1   2.5\n",
        "time v\n0\t1.5\n1\t2.5\n",
        "Test time (ms) V (mV)\n0 1500\n1000 2500\n",
        "Time [s] V [V]\n0 1.5\n1 2.5\n",
        "# a note, with a comma\n# time,v\n0,1.5\n# a pause\n1,2.5\n",
        "# time v\n0 1.5\n1 2.5\n",
        "time,v\n# first run, cold\n0,1.5\n1,2.5\nEnd of data\n",
        "| time | v |\n|---|---|\n| 0 | 1.5 |\n| 1 | 2.5 |\n",
        "Bench 3\n2024-03-01\nRate,1000\n\ntime,v\ns,V\n0,1.5\n1,2.5\n",
        "2\ntime,v\n0,1.5\n1,2.5\n",
        "time,v\n[ms],[mV]\n0,1500\n1000,2500\n",
        "time,v\n,mV\n0,1500\n1,2500\n",
        "time,v\n(seconds),(mV)\n0,1500\n1,2500\n",
        "time,v\nms,mV\n,Min\n0,1500\n1000,2500\n",
        "time,v\ns,mV\nSmp,Avg\n0,1500\n1,2500\n",
        '"time\n(ms)","v\n(V)"\n0,1.5\n1000,2.5\n',
        "t/ms;V/mV\n0;1.500,0\n1.000;2.500,0\n",
        "t / ms\tV in mV\n0\t1 500\n1 000\t2 500\n",
        "time_ms,v\n0,1.5\n1000,2.5\n",
        "TIME (MS),V (V)\n0,1.5\n1000,2.5\n",
        "time,v\n0 s,1500 mV\n1 s,2500 mV\n",
        "time,v\n1,2.5\n0,1.5\n",
        ",,\n,time,v\n,0,1.5\n,,\n,1,2.5\n",
        ",time,v\n0,0,1.5\n1,1,2.5\n",
        "time,v\n0,1.5,\n1,2.5,\n",
        'time,v,note\n0,1.5,"a, b\nc"\n1,2.5,5" pipe\n',
        "time,v\n0,0.15D+01\n1,+25E-001\n",
        "Date,Time,v\n31.12.2023,23:59:59,1.5\n01.01.2024,00:00:00,2.5\n",
        "time v\n2024-01-01 10:00:00 1.5\n2024-01-01 10:00:01 2.5\n",
        "time v\n[s] [mV]\n2024-01-01 10:00:00 1500\n2024-01-01 10:00:01 2500\n",
        "when,v\n2024-01-01 10:00:01,2.5\n2024-01-01 10:00:00,1.5\n",
    ],
)
def test_a_layout_reads_like_the_clean_file(read, text):
    data = read(text)
    assert_allclose([data.t, data["v"]], [[0, 1], [1.5, 2.5]])


def spelled(rng, t, volts, celsius):
    """The same log in a random one of its spellings."""
    separator = rng.choice([",", ";", "\t", "|", "  ", ", "])
    comma = "," not in separator and rng.random() < 0.5
    names = ["Time", "Cell Voltage", "Temp"]
    names = [rng.choice([str, str.lower, str.upper])(name) for name in names]
    units = ["s", "mV", rng.choice(["°C", "degC", "deg C", "C"])]
    style = rng.choice(["{}({})", "{} ({})", "{} [{}]", "{} / {}", "row"])
    header = [names, units] if style == "row" else [list(map(style.format, names, units))]
    number = rng.choice(["{:.4f}", "{:+.6E}", "{:g}"]).format
    rows = [[number(value) for value in row] for row in zip(t, 1000 * volts, celsius, strict=True)]
    rows = [[cell.replace(".", ",") if comma else cell for cell in row] for row in rows]
    order = rng.permutation(3)
    quote = '"' * (rng.random() < 0.3)
    end = separator * (rng.random() < 0.3)
    lines = [
        separator.join(quote + row[k] + quote for k in order) + end
        for row in header + rows[:: rng.choice([1, -1])]
    ]
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(len(lines) + 1), rng.choice(["", " ", separator * 2]))
    titles = ["Cell test, run 3", f"Operator{separator}A. N.", f"Rate{separator}100", "# note"]
    lines = [*rng.choice(titles, rng.integers(4)), *lines]
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
    return str(rng.choice(["\n", "\r\n", "\r"])).join(lines).encode(encoding)


@pytest.mark.parametrize("seed", range(300))
def test_random_spellings_read_alike(read, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([2, 3, 10, 40, 8_000], p=[0.2, 0.2, 0.3, 0.26, 0.04])
    t = np.arange(rows) / 2
    volts, celsius = rng.integers(1, 99_999, rows) / 1e4, rng.integers(-400, 900, rows) / 10
    data = read(spelled(rng, t, volts, celsius))
    assert_allclose([data.t, data["cell voltage"], data["Temp"]], [t, volts, celsius + 273.15])
    assert sorted(data.units.values()) == ["K", "V"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,v\n0,1\n1,oops\n2,3\n", r"log\.csv: line 3, column 'v': 'oops' is not a number"),
        ("t,v\n0,oops\n1,2\n2,3\n", "line 2.*oops"),
        ("t,v\noops,1\n1,2\n2,3\n", "line 2.*oops"),
        ("t,v\n0,1\n1,oops\n", "line 3.*oops"),
        ("0,oops\n1,2\n2,3\n", "line 1.*oops"),
        ("x v\n0 oops\n1 2\n2 3\n", "line 2.*oops"),
        ("x,v\n0,1\n\n1,#N/A\n2,3\n", "line 4.*missing="),
        ("x,v\n0,1\n#N/A,2\n2,3\n", "line 3.*#N/A"),
        ("x,v\n0,1\n1,1_0\n2,3\n", "line 3.*1_0"),
        ("x,v\n0,1\n1,2\nx,v\n0,1\n1,2\n2,3\n", "line 4"),
        ("x,v\n0,1\n1,2\na,b,c\n0,1,2\n1,2,3\n", "line 2.*header_line=4"),
        ("x,v\n0,1\n1,2\npause\n2,3\n", "line 4 has text"),
        ("x,v\n0,1\n1,2\n2\n", "line 4 has 1 value, but the header in line 1 has 2"),
        ("x,v,i\n0,1,2\n1,2\n2,3,4\n", "line 3 has 2 values"),
        ("x,v,i\n0,1\n1,2\n", "line 2 has 2 values"),
        ("x,v\n0,5,1,5\n1,5,2,5\n", "line 2 has 4 values"),
        ("x v\n0 1\n1 2 3\n2 3\n", "line 3 has 3 values"),
        ("x;v\n0;1,234\n1;2,345\n", "line 2.*'1,234'.*decimal="),
        ("x;v\n0;1,5\n1;2.5\n", "line 3.*decimal mark"),
        ("v\n1,5\n2,5\n", "line 2.*one number or two"),
        ("t,v\n01/02/2024,1\n01/03/2024,2\n", "line 3.*day_first="),
        ("t,v\n24/01/05,1\n24/01/06,2\n", "line 3.*several orders"),
        ("t,v\n2024-02-28,1\n2024-02-30,2\n", "line 3.*not a date"),
        ('x,v,note\n0,1,"open\n1,2,b\n2,3,c\n', "line 2 has a quote"),
        ("time [ticks],v\n0,1\n1,2\n", "'ticks'.*units="),
        ("Date,v\n45363.5,1\n45364.5,2\n", "count of days"),
        ("", "empty"),
        ("t,v\n", "no rows of numbers"),
        (bytes(range(256)), "neither text"),
    ],
)
def test_a_fault_is_reported_with_its_line(read, text, message):
    with pytest.raises(ac.DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,oops", "oops"), ("1", "1 value"), ("1,2,3", "3 values"), ('1,"2', "quote")],
)
def test_a_fault_deep_in_a_long_file_has_its_line(read, row, message):
    lines = ["t,v", *(f"{k},{k}.5" for k in range(40_000))]
    lines[9_000], lines[25_000] = "", row
    with pytest.raises(ac.DataError, match=f"line 25001.*{message}"):
        read("\n".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        "x;v\n0;1,234\n1;2,345\n",
        "v\n1,5\n2,5\n",
        "x,v\n0,1\n1,OVL\n2,3\n",
        "t,v\n01/02/2024,1\n01/03/2024,2\n",
        "x,v\n0,1\n1,2\na,b,c\n0,1,2\n1,2,3\n",
        "Date,v\n45363.5,1\n45364.5,2\n",
        "t,a,t,b\n0,1,0,1\n1,2,5,2\n",
        "Date,Hour,v\n2024-03-15,0,1\n2024-03-15,1,2\n2024-03-15,2,3\n",
    ],
)
def test_each_option_that_an_error_advises_opens_the_file(read, text):
    with pytest.raises(ac.DataError) as error:
        read(text)
    advice = re.findall(r"(\w+)=('.*?'|\[.*?\]|\{.*?\}|\w+)", str(error.value))
    assert advice
    for option, value in advice:
        assert read(text, **{option: ast.literal_eval(value)})["*"].size >= 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["Höhe", "ΔT", "Temp °", "电压"])
def test_names_survive_their_encoding(read, name, encoding):
    expected = name.encode(encoding, "replace").decode(encoding)
    assert read(f"t,{name}\n0,1\n".encode(encoding, "replace")).names == [expected]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_a_log_may_end_in_padding(read, encoding):
    text = "t,Höhe\n" + "".join(f"{k},1.5\n" for k in range(100))
    data = read(text.encode(encoding) + bytes(4_002))
    assert (data.names, list(data.t)) == (["Höhe"], list(range(100)))


@pytest.mark.parametrize("name", ["h", "Höhe"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("zeros", [1, 3, 20])
def test_each_line_may_end_in_padding(read, name, encoding, zeros):
    rows = "".join(f"{k},{k / 7:.4f}" + "\0" * zeros + "\n" for k in range(99))
    data = read(f"t,{name}\n{rows}".encode(encoding))
    assert (data.names, list(data.t)) == ([name], list(range(99)))


def test_cells_that_span_lines_survive_in_a_long_file(read):
    data = read("t,note\n" + "".join(f'{k},"one, two\nthree"\n' for k in range(10_000)))
    assert_array_equal(data.t, np.arange(10_000))
    assert set(data.text("note")) == {"one, two three"}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;v\n0;1,234\n1;2,345\n", {"decimal": ","}, [1.234, 2.345]),
        ("x;v\n0;1,234\n1;2,345\n", {"decimal": "."}, [1234, 2345]),
        ("x;v\n0,5;1,234\n1;2,345\n", {}, [1.234, 2.345]),
        ("x;v\n0.5;1,234\n1;2,345\n", {}, [1234, 2345]),
        ("x;v\n0,5;1.234\n1;2.345\n", {}, [1234, 2345]),
        ("x;v\n0;1.234\n1;2.345\n", {}, [1.234, 2.345]),
        ("x;v\n0.5;1,5\n1;2,345\n", {}, [1.5, 2.345]),
        ('x,v\n0,"1,234,567"\n1,"2,345"\n', {}, [1234567, 2345]),
        ("v\n1,5\n2,5\n", {"decimal": ","}, [1.5, 2.5]),
        ('"v"\n"1,5"\n"2,5"\n', {}, [1.5, 2.5]),
        ('"v, V"\n"1,5"\n"2,5"\n', {"decimal": ","}, [1.5, 2.5]),
        ("v\n1.5\n−2.5\n", {}, [1.5, -2.5]),
        ("x,v\n0,\n1, \n2,NaN\n3,4\n", {}, [NAN, NAN, NAN, 4]),
        ("x,v\n0,OVL\n1,-999\n2,4\n", {"missing": ["OVL", -999]}, [NAN, NAN, 4]),
        ("x,v\n0,OVL\n1,OVL\n2,OVL\n3,4\n", {"missing": "OVL"}, [NAN, NAN, NAN, 4]),
        ("x,v,note\n0,1\n1,2,late\n2,3\n3,4\n", {}, [1, 2, 3, 4]),
        ("x,v,k\n0,1,9\n1,2\n2,3\n", {}, [1, 2, 3]),
        ("x,v,id\n0,1,7\n1,2,8b\n2,3,9\n", {"text": "id"}, [1, 2, 3]),
        ("1,2\nx,v\n0,1\n1,2\n", {"header_line": 2}, [1, 2]),
        ("x:v\n0:1\n1:2\n", {"separator": ":"}, [1, 2]),
        ("x,v (µV)\n0,1\n".encode("cp850"), {"encoding": "cp850"}, [1e-6]),
        ("x,v (mV)\n0,1\n", {"units": {"V": "kV"}}, [1000]),
        ("x,v (mV)\n0,1\n", {"units": {1: ""}}, [1]),
    ],
)
def test_the_file_or_an_option_settles_a_doubt(read, text, options, expected):
    assert_allclose(read(text, **options)["v"], expected)


@pytest.mark.parametrize(
    ("title", "name", "value", "unit"),
    [
        ("Capacity(Ah)", "Capacity", 7200, "C"),
        ("SOC (%)", "SOC", 0.02, "1"),
        ("n [1/min]", "n", 2 * math.tau / 60, "rad/s"),
        ("Torque [Nm]", "Torque", 2, "N*m"),
        ("TORQUE (NM)", "TORQUE", 2, "N*m"),
        ("VOLTAGE (MV)", "VOLTAGE", 0.002, "V"),
        ("current (ma)", "current", 0.002, "A"),
        ("Power (K W)", "Power", 2000, "W"),
        ("Current mA", "Current", 0.002, "A"),
        ("Fuel (g/kWh)", "Fuel", 2e-3 / 3.6e6, "s^2/m^2"),
        ("T1 (C)", "T1", 275.15, "K"),
        ("Temp [°F]", "Temp", (2 - 32) / 1.8 + 273.15, "K"),
        ("Temp rise (°C)", "Temp rise", 2, "K"),
        ("Charge (C)", "Charge", 2, "C"),
        ("Accel X (g)", "Accel X", 2 * 9.80665, "m/s^2"),
        ("V(mV)", "V", 0.002, "V"),
        ("Level [dBm]", "Level", 2, "dBm"),
        ("V(in)", "V(in)", 2, ""),
        ("I(L)", "I(L)", 2, ""),
        ("Temp (min)", "Temp (min)", 2, ""),
        ("Force (rms)", "Force (rms)", 2, ""),
        ("phase[a]", "phase[a]", 2, ""),
        ("P at 25 °C", "P at 25 °C", 2, ""),
        ("Channel A", "Channel A", 2, ""),
        ("speed_rpm", "speed_rpm", 2, ""),
        ("control [V/mA]", "control", 2, "V/mA"),
        ("G(h)", "G(h)", 2, ""),
    ],
)
def test_a_title_has_a_name_and_perhaps_a_unit(read, title, name, value, unit):
    data = read(f"t,{title}\n0,2\n")
    assert dict(data.units) == {name: unit}
    assert data[name] == data[title] == data[name.upper()] == pytest.approx([value])


def test_an_ambiguous_unit_needs_to_be_settled(read):
    text = "t,Probe (C)\n0,20\n"
    with pytest.raises(ac.DataError, match="'C' of 'Probe' is ambiguous"):
        read(text)["Probe"]
    assert read(text, units={"Probe": "degC"})["Probe"] == [293.15]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S,%f",
        "%d.%m.%y %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d-%b-%Y %H:%M:%S.%f",
        "%B %d, %Y %H:%M:%S.%f",
    ],
)
def test_timestamps_become_seconds(read, form):
    seconds = np.append(0, np.random.default_rng(1).integers(1, 10**9, 200).cumsum() / 1000)
    start = datetime.datetime(1999, 2, 27, 23, 59, 58, 250_000)
    rows = [(start + datetime.timedelta(seconds=s)).strftime(form) + ";1" for s in seconds]
    assert_allclose(read("Stamp;v\n" + "\n".join(rows)).t, seconds, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "options", "seconds"),
    [
        ("23:59:50", "0:00:10", {}, 20),
        ("59:58.5", "59:59.0", {}, 0.5),
        ("59:59.5", "00:00.5", {}, 1),
        ("01:00:00", "21:00:00", {}, 72_000),
        ("13/01/24", "14/01/24", {}, 86_400),
        ("9:30", "10:00", {}, 1800),
        ("2024-03-31T01:59:00+01:00", "2024-03-31T03:00:00+02:00", {}, 60),
        ("1/2/2024 9:00", "1/2/2024 10:00", {}, 3600),
        ("01/02/2024", "01/03/2024", {"day_first": True}, 29 * 86_400),
        ("01/02/2024", "01/03/2024", {"day_first": False}, 86_400),
    ],
)
def test_clocks_zones_and_orders(read, first, second, options, seconds):
    assert_array_equal(read(f"t,v\n{first},1\n{second},2\n", **options).t, [0, seconds])


def test_a_clock_that_runs_backwards_across_midnight(read):
    data = read("t,v\n00:00:20,4\n00:00:10,3\n23:59:50,2\n23:59:40,1\n")
    assert_array_equal([data.t, data["v"]], [[0, 10, 30, 40], [1, 2, 3, 4]])


@pytest.mark.parametrize(("order", "days"), [("DD/MM/YYYY", 29), ("mm/dd/yyyy", 1)])
def test_a_title_may_state_the_order_of_a_date(read, order, days):
    data = read(f"Date ({order}),Time,v\n01/02/2024,10:00,1\n01/03/2024,10:00,2\n")
    assert_array_equal(data.t, [0, days * 86_400])


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("timestamp,v\n1709287200000,1\n1709287200500,2\n", 0.5),
        ("date,v\n20240131,1\n20240201,2\n", 70),
        ("time,v\n202401312300,1\n202402010000,2\n", 697_700),
        ("Date,Time,v\n2024-01-31,95959,1\n2024-01-31,100000,2\n", 4_041),
    ],
)
def test_dates_in_bare_digits_are_not_taken_for_seconds(read, text, step):
    data = read(text)
    assert_array_equal(data["v"], [1, 2])
    with pytest.raises(ac.DataError, match="units=") as error:
        _ = data.t
    advised = ast.literal_eval(re.search(r"\{.*\}", str(error.value))[0])
    assert_allclose(np.diff(read(text, units=advised).t), step)


def test_titles_in_and_out_are_no_units(read):
    data = read("Bench 3,Cooler,A\n,in [°C],out [°C]\n0,20,30\n1,21,31\n")
    assert_allclose([data["in"], data["out"]], [[293.15, 294.15], [303.15, 304.15]])


def test_text_columns_duplicates_and_positions(read):
    data = read("Time,Mode,T,T,w (rpm),w (Hz)\n0,REST,1,2,60,1\n0,RUN,3,4,0,0\n")
    assert data.names == ["T #1", "T #2", "w (rpm)", "w (Hz)"]
    assert_array_equal([data.t, data["T #2"], data[2]], [[0, 0], [2, 4], [1, 3]])
    assert list(data.text("mode")) == ["REST", "RUN"]
    assert pickle.loads(pickle.dumps(data)).to_pandas().shape == (2, 4)
    with pytest.raises(ac.DataError, match=r"log\.csv: line 2, column 'Mode': 'REST'"):
        data["Mode"]
    with pytest.raises(ac.DataError, match="'T #1', 'T #2'"):
        data["T"]
    with pytest.raises(ac.DataError, match="Did you mean 'Mode'"):
        data["Mood"]


def test_a_file_without_time_still_gives_its_series(read):
    text = "T,cp\n300,1\n400,2\n"
    assert_array_equal(read(text)["T"], [300, 400])
    assert_array_equal(read(text, time="T").t, [300, 400])
    assert_array_equal(read("0,,5\n1,,6\n", time=0)[2], [5, 6])
    with pytest.raises(ac.DataError, match="time="):
        _ = read(text).t


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": {"w": "V"}}, "no series 'w'"),
        ({"units": {"v": "blips"}}, "'blips' is not a known unit"),
        ({"time": "v", "units": {"v": "V"}}, "no unit of time"),
        ({"time": 5}, "position from 0 to 1"),
        ({"max_bytes": 5}, "max_bytes="),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(ac.DataError, match=message):
        read("t,v\n0,1\n", **options)


@pytest.mark.parametrize(
    ("spellings", "value", "unit"),
    [
        ("degC|°C|deg C|℃|Â°C|degrees Celsius", 274.15, "K"),
        ("rpm|RPM|1/min|min⁻¹|U/min|rev/min", math.tau / 60, "rad/s"),
        ("Nm|N m|N·m|N-m|N.m", 1, "N*m"),
        ("mV|millivolts", 1e-3, "V"),
        ("mΩ|mOhm", 1e-3, "ohm"),
        ("sec|Sekunden|seconds", 1, "s"),
        ("kHz", 1e3, "Hz"),
        ("°/s|deg/s", math.pi / 180, "rad/s"),
        ("W/m2K|W/(m² K)|W/(m^2·°C)", 1, "W/(m^2*K)"),
    ],
)
def test_spellings_of_a_unit(spellings, value, unit):
    for spelling in spellings.split("|"):
        assert array_to_si([1], spelling) == (pytest.approx([value]), unit)
