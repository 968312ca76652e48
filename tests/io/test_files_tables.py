"""Tables and maps from files. All data here are synthetic."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import acausal as ac
from acausal.io.table_files import read_table

pytestmark = pytest.mark.quick

VALUES = [[1.5, 2, 3], [4, 5, 6]]


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, **options):
        (tmp_path / "map.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "map.csv", *columns, **options)

    return read


def assert_is_the_map(table):
    assert_allclose(table.axes[0], [1, 2])
    assert_allclose(table.axes[1], [10, 20, 30])
    assert_allclose(table.values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        ",10,20,30\n1,1.5,2,3\n2,4,5,6\n",
        "0,10,20,30\n1,1.5,2,3\n2,4,5,6\n",
        "Losses\n\na\\b;30;20;10;\n2;6;5;4;\n1;3;2;1,5;\n",
        "     10  20  30\n1   1.5   2   3\n2     4   5   6\n",
        "a/b  10  20  30\n1   1.5   2   3\n2     4   5   6\n",
        "\t10\t20\t30\n1\t1.5\t2\t3\n2\t4\t5\t6\n",
        ",0.01 kV,0.02 kV,0.03 kV\n1,1.5,2,3\n2,4,5,6\n",
        ",U=10,U=20,U=30\n1,1.5,2,3\n2,4,5,6\n",
        "I [mA] \\ U [kV],0.01,0.02,0.03\n1000,1.5,2,3\n2000,4,5,6\n",
        ",U [kV],,\nI [mA],0.01,0.02,0.03\n1000,1.5,2,3\n2000,4,5,6\n",
        "Losses, cold\n,10,20,30\n1,1.5,2,3\n2,4,5,6\n",
        "a;10,0;20,0;30,0\n1;1,500;2;3\n2;4;5;6\n",
        "Title,,,\n,b,,\n,10,20,30\n1,1.5,2,3\n2,4,5,6\n",
        "a,b,z\n2,10,4\n1,10,1.5\n1,20,2\n2,30,6\n2,20,5\n1,30,3\n",
        "#1\nfloat m(3,4) # a map\n0, 10, 20, 30; 1 1.5 2 3\n2 4\n5 6\n",
    ],
)
def test_layouts_of_a_map(read, text):
    assert_is_the_map(read(text))


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,3\n2,4\n",
        "x;y\n2;4\n1;3\n0;1\n",
        ",x,y\n0,0,1\n1,1,3\n2,2,4\n",
        "x,y,note\n0,1,a\n1,3,b\n2,4,c\n,,d\n",
        "x,0,1,2\ny,1,3,4\n",
    ],
)
def test_layouts_of_a_curve(read, text):
    table = read(text)
    assert_array_equal([table.axes[0], table.values], [[0, 1, 2], [1, 3, 4]])


@pytest.mark.parametrize("seed", range(20))
def test_long_columns_in_any_order(read, seed):
    rng = np.random.default_rng(seed)
    axes = [np.sort(rng.normal(size=rng.integers(2, 5))) for _ in range(rng.integers(1, 5))]
    values = rng.normal(size=[len(axis) for axis in axes])
    rows = np.column_stack([values.ravel(), list(itertools.product(*axes))])
    names = list("zabcd")[: len(axes) + 1]
    text = "\n".join(",".join(map(str, row)) for row in [names, *rng.permutation(rows).tolist()])
    table = read(text, names[1:], "z")
    assert_array_equal(np.concatenate(table.axes), np.concatenate(axes))
    assert_array_equal(table.values, values)


def test_long_columns_from_zero_are_no_grid(read):
    assert_array_equal(read("0,0,5\n0,1,6\n1,0,7\n1,1,8\n").values, [[5, 6], [7, 8]])


def test_units_come_from_the_header_unless_given(read):
    text = "n (rpm),U (mV),Mode\n0,1,a\n60,2,b\n"
    table = read(text, "N", "u")
    assert (table.units, table.names) == (("rad/s", "V"), ("n", "U"))
    assert_allclose([table.axes[0], table.values], [[0, math.tau], [1e-3, 2e-3]])
    assert_allclose(read(text, units=("percent", None)).axes[0], [0, 0.6])
    assert_allclose(read(text, y=1, units={"U": "degC"}).values, [274.15, 275.15])
    assert read("0,1\n1,2\n")[2:4] == ((None, None), ("", ""))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n0,1\n1,2\n\n1,3\n", r"map\.csv: line 5 repeats the breakpoint x = 1 of line 3"),
        ("x,y\n0,1\n1,\n2,3\n", "line 3, column 'y' is blank"),
        ("x,y\n0,1\n1,high\n2,3\n", "line 3.*'high'"),
        (",10,20\n1,1,2\n2,3\n3,5,6\n", "line 3 has 2 values"),
        (",10,20\n1,1,2\n2,,4\n", "line 3, value 1 is blank"),
        (",10,20\n1,1,oops\n2,3,4\n3,5,6\n", "line 2.*oops"),
        (",10,oops\n1,1,2\n2,3,4\n", "line 1.*oops"),
        ("a,10,10\n1,1,2\n2,3,4\n", "line 1 repeats the breakpoint 10"),
        ("a,b,z\n1,1,0\n1,2,0\n2,1,0\n", r"none with a = 2 \(as in line 4\) and b = 2"),
        ("a,b,z\n1,1,0\n1,2,0\n2,1,0\n2,2,0\n1,2,5\n", "line 6 repeats .* of line 3"),
        ("a,b,c\n1,2,3\n4,5,6\n", "Choose x= and y= from 'a', 'b', 'c'"),
        ("".join(f"{k},{k + 1},{k + 2}\n" for k in range(20)), "grid=True"),
        ("Efficiency (%),10,20\n1,1,2\n2,3,4\n", "corner.*units="),
        ("#1\ndouble a(1,2)\n0 1\ndouble b(1,2)\n0 1\n", "'a', 'b'; choose one with table="),
    ],
)
def test_a_faulty_or_ambiguous_table_is_refused(read, text, message):
    with pytest.raises(ac.DataError, match=message):
        read(text)


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_a_map_from_variables(tmp_path, suffix):
    a, b, z = np.array([2.0, 1]), np.array([10.0, 20, 30]), np.array(VALUES)[::-1]
    A, B = np.meshgrid(a, b)
    path = tmp_path / f"map{suffix}"
    arrays = {"a": a, "b": b, "z": z, "A": A, "B": B, "Z": z.T}
    savemat(path, arrays) if suffix == ".mat" else np.savez(path, **arrays)
    for x, y in [(["a", "b"], "z"), (["a", "b"], "Z"), (["A", "B"], "Z")]:
        assert_is_the_map(read_table(path, x, y))
    with pytest.raises(ac.DataError, match="equally long"):
        read_table(path, "a", "b")


RPM, BODY = math.tau / 60, "1,1.5,2,3\n2,4,5,6\n"


@pytest.mark.parametrize(
    ("head", "side", "top", "names"),
    [
        ("SOC/Temp (°C),10,20,30", 1, 283.15, ("SOC", "Temp")),
        ("Torque/Speed (rpm),10,20,30", 1, 10 * RPM, ("Torque", "Speed")),
        ("Load/Speed (km/h),10,20,30", 1, 10 / 3.6, ("Load", "Speed")),
        ("SOC (%) / T,10,20,30", 0.01, 10, ("SOC", "T")),
        ("v (km/h)/F (kN),10,20,30", 1 / 3.6, 1e4, ("v", "F")),
        ("rpm\\kN,10,20,30", RPM, 1e4, ("rpm", "kN")),
        ("dT\\pH,10,20,30", 1, 10, ("dT", "pH")),
        ("v / km/h \\ F / kN,10,20,30", 1 / 3.6, 1e4, ("v", "F")),
        ("SOC (%),10 °C,20 °C,30 °C", 0.01, 283.15, ("SOC", "columns")),
        ("speed (rpm),10,20,30\ntorque (kN*m),,,", 1e3, 10 * RPM, ("torque", "speed")),
    ],
)
def test_each_unit_of_a_corner_goes_to_its_axis(read, head, side, top, names):
    table = read(f"{head}\n{BODY}")
    assert_allclose([table.axes[0][0], table.axes[1][0]], [side, top])
    assert_array_equal(table.values, VALUES)
    assert table.names[:2] == names


@pytest.mark.parametrize(
    "head",
    [
        "Voltage (mV),10,20,30",
        "Pressure drop (bar),10,20,30",
        "Speed (rpm),10,20,30",
        "U / mV,10,20,30",
        "kW,10,20,30",
        "rpm/Nm,10,20,30",
        "Voltage (mV),T=10,T=20,T=30",
        "Air/fuel ratio (%),10,20,30",
        "Torque/Speed (Nm/rpm),10,20,30",
        "Loss (kW) vs speed,10,20,30",
        "Voltage (mV),10,20,30\nSOC (%),,,",
    ],
)
def test_a_corner_whose_unit_has_no_clear_owner_needs_units(read, head):
    with pytest.raises(ac.DataError, match=r"map\.csv: line 1: .*corner.*units="):
        read(f"{head}\n{BODY}")
    assert_is_the_map(read(f"{head}\n{BODY}", units=("", "", "")))


def test_a_doubtful_unit_that_converts_nothing_is_left_out(read):
    table = read(f"Voltage (V),10,20,30\n{BODY}")
    assert_is_the_map(table)
    assert table.units == (None, None, None)


def test_breakpoints_keep_their_own_units_beside_a_corner(read):
    assert_is_the_map(read("a\\b,10,20,30\n100 %,1.5,2,3\n200 %,4,5,6\n"))


@pytest.mark.parametrize("grid", [None, True])
def test_x_names_and_orders_the_axes_of_a_grid(read, grid):
    text = f"speed\\torque,10,20,30\n{BODY}"
    assert_is_the_map(read(text, ["speed", "torque"], grid=grid))
    turned = read(text, ["Torque", "speed"], grid=grid, units=("kN*m", None, None))
    assert_array_equal(turned.axes[0], [1e4, 2e4, 3e4])
    assert_array_equal(turned.values.T, VALUES)
    for x, y in [(["speed", "load"], None), (["speed", "speed"], None), (["speed", "torque"], "z")]:
        with pytest.raises(ac.DataError, match="axes 'speed', 'torque'"):
            read(text, x, y, grid=grid)


def test_a_table_has_one_column_of_values(read):
    with pytest.raises(ac.DataError, match="y= names one column"):
        read("x,a,b\n0,1,2\n0,3,4\n1,1,5\n1,3,6\n", "x", ["a", "b"])


@pytest.mark.parametrize(
    "rows",
    [
        [(k, 3 + k / 10, 20 + k) for k in range(3)],
        [(k, 3 + k / 10, 20 + k) for k in range(8)],
        [(k, 3 + k / 10, 20 + k, 50 - k) for k in range(5)],
        [(k, 30 * (k > 0), 4.2 - 0.1 * (k > 0) - k / 1000) for k in range(200)],
    ],
)
def test_a_log_from_time_zero_is_not_taken_for_a_map(read, rows):
    text = "\n".join(",".join(map(str, row)) for row in rows)
    with pytest.raises(ac.DataError, match=r"line 1 begins with 0.*x= and y=.*grid=True"):
        read(text)
    assert len(read(text, 0, 2).values) == len(read(text, grid=True).values) + 1 == len(rows)


def test_timestamps_that_run_backwards_count_from_the_earliest(read, tmp_path):
    table = read("Time,P\n" + "".join(f"2024-01-01 00:0{k}:00,{k}\n" for k in (3, 1, 0)))
    assert_array_equal([table.axes[0], table.values], [[0, 60, 180], [0, 1, 3]])
    assert_array_equal(ac.read(tmp_path / "map.csv").t, table.axes[0])


@pytest.mark.parametrize("unit", ["mV", "degF"])
def test_plain_smoothing_is_in_the_unit_of_the_values(tmp_path, unit):
    y, path = [(k - 10) ** 2 + (-1) ** k for k in range(20)], tmp_path / "noisy.csv"
    wanted = ac.Table(range(20), y, units=(None, unit), smoothing=1).values
    for title, options in [(f"y ({unit})", {}), ("y (kV)", {"units": (None, unit)})]:
        path.write_text(f"x,{title}\n" + "".join(f"{k},{v}\n" for k, v in enumerate(y)))
        assert_allclose(ac.Table.read(path, smoothing=1, **options).values, wanted)


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_a_named_matrix_finds_its_axes(tmp_path, suffix):
    def read(**arrays):
        path = tmp_path / f"map{suffix}"
        savemat(path, arrays) if suffix == ".mat" else np.savez(path, **arrays)
        return read_table(path, y="z")

    a, b = [1.0, 2], [10.0, 20, 30]
    assert_is_the_map(read(b=b, a=a, z=VALUES, gain=2.0))
    assert_array_equal(read(z=[[0, 1], [1, 3], [2, 4]]).values, [1, 3, 4])
    meshes = dict(zip("AB", np.meshgrid(a, b, indexing="ij"), strict=True))
    for arrays in [{"a": a, "b": a, "z": np.eye(2)}, {"b": b, "z": VALUES}, meshes | {"z": VALUES}]:
        with pytest.raises(ac.DataError, match=r"axes of 'z'; give x=.*table='z'"):
            read(**arrays)
