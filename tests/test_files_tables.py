"""Tables and maps from files. All data here are synthetic."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import acausal as ac
from acausal.data.table_files import read_table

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
    assert read("0,1\n1,2\n")[2:] == ((None, None), ("", ""))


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
