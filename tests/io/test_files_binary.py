"""Workbooks, archives, saved results and size limits. All data here are synthetic."""

import csv
import datetime
import re
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import acausal as ac
from acausal.io import result_files as formats
from acausal.io.table_files import read_table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_a_margin_dates_and_numbers_as_text(tmp_path):
    start = datetime.datetime(2024, 1, 2, 23, 59, 59)
    rows = [["Bench 3"], [], [None, "Time", "U", "I"], [None, None, "mV", "A"]]
    rows += [[None, start, 1.234, "1,5"], [], [None, start + datetime.timedelta(0, 1.5), 7, None]]
    data = ac.read(workbook(tmp_path / "a.xlsx", Notes=[["Made on", 2024]], Log=rows))
    assert_allclose([data.t, data["U"], data["I"]], [[0, 1.5], [1.234e-3, 7e-3], [1.5, np.nan]])


def test_one_of_several_sheets_is_chosen_by_name_or_by_its_columns(tmp_path):
    cold, hot = [["x", "a"], [0, 1], [1, 2]], [["x", "b"], [0, 3], [1, 4]]
    path = workbook(tmp_path / "a.xlsx", Cold=cold, Hot=hot)
    assert_array_equal([ac.read(path, sheet="hot")["b"], ac.read(path, sheet=1)["b"]], [[3, 4]] * 2)
    assert_array_equal(read_table(path, "x", "b").values, [3, 4])
    with pytest.raises(ac.DataError, match="'Cold', 'Hot'; choose one with sheet="):
        ac.read(path)


def test_a_percent_format_is_not_applied_twice(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", S=[["t", "SOC (%)"], [0, 0.57]]))
    book["S"]["B2"].number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    assert_allclose(ac.read(tmp_path / "a.xlsx")["SOC"], [0.57])


@pytest.mark.parametrize("cell", ["#DIV/0!", "=A3*2", "oops"])
def test_a_cell_without_a_number_is_no_gap(tmp_path, cell):
    path = workbook(tmp_path / "a.xlsx", S=[["t", "v"], [0, 1], [1, cell], [2, 3]])
    with pytest.raises(ac.DataError, match="line 3, column 'v'"):
        ac.read(path)


def test_a_formula_gives_its_stored_result(tmp_path):
    path = workbook(tmp_path / "a.xlsx", S=[["t", "v"], [0, 1], [1, "=A3*2"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"<v ?/>|<v></v>", b"<v>2</v>", old.read(name)))
    assert_array_equal(ac.read(tmp_path / "b.xlsx")["v"], [1, 2])


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"oned_as": "column"}])
def test_mat_scalars_vectors_matrices_and_structs(tmp_path, options):
    log = {"time": [0.0, 2.0], "deep": {"T": np.array([20, 30], np.uint8)}}
    savemat(tmp_path / "a.mat", {"k": 2.5, "M": np.eye(3), "log": log, "who": "me"}, **options)
    data = ac.read(tmp_path / "a.mat", units={"log.deep.T": "degC"})
    assert (data.names, float(data["k"])) == (["k", "M", "log.deep.T"], 2.5)
    assert_array_equal(data["M"], np.eye(3))
    assert_allclose([data.t, data["log.deep.T"]], [[0, 2], [293.15, 303.15]])
    assert list(data.to_pandas()) == ["log.deep.T"]


@pytest.fixture
def mat_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["k"], file["M"] = [[2.5]], np.arange(6.0).reshape(2, 3).T
        file["log/time"], file["log/deep/T"] = [[0.0, 2.0]], [[20], [30]]
        file["who"], file["none"] = np.array([[109], [101]], np.uint16), np.zeros(2, np.uint64)
        file["who"].attrs["MATLAB_class"], file["none"].attrs["MATLAB_empty"] = np.bytes_("char"), 1
        entry = file.create_dataset("#refs#/a", data=np.ones((1, 20_000)), compression="gzip")
        file["c"] = np.array([[entry.ref], [entry.ref]], h5py.ref_dtype)
    with open(tmp_path / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return tmp_path / "a.mat"


def test_mat_of_version_7_3(mat_7_3):
    data = ac.read(mat_7_3)
    assert sorted(data.names) == ["M", "c[0]", "c[1]", "k", "log.deep.T"]
    assert (float(data["k"]), list(data.text("who")), data["c[1]"].sum()) == (2.5, ["me"], 20_000)
    assert_array_equal(data["M"], [[0, 1, 2], [3, 4, 5]])
    assert_array_equal([data.t, data["log.deep.T"]], [[0, 2], [20, 30]])
    with pytest.raises(ac.DataError, match="unpacks to more than the limit"):
        ac.read(mat_7_3, max_bytes=100_000)


def test_version_7_3_says_what_to_install(mat_7_3, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ac.DataError, match=r"\[hdf5\]: pip install h5py"):
        ac.read(mat_7_3)


def test_a_matrix_opens_as_columns(tmp_path):
    savemat(tmp_path / "a.mat", {"log": [[0.0, 5], [1, 6], [2, 7]]}, format="4")
    data = ac.read(tmp_path / "a.mat", time=0)
    assert_array_equal([data.t, data[1]], [[0, 1, 2], [5, 6, 7]])


def test_npz_with_dates(tmp_path):
    np.savez(tmp_path / "a.npz", time=np.array(["2024-01-01", "2024-01-02"], "M8[D]"), v=[1, 2])
    data = ac.read(tmp_path / "a.npz")
    assert_array_equal([data.t, data["v"]], [[0, 86_400], [1, 2]])


def test_a_pickle_is_never_loaded(tmp_path):
    class Trace:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "a.npz", v=np.array([Trace()]))
    with pytest.raises(ac.DataError, match="could run code"):
        ac.read(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "a.csv", "wb") as file:
        file.write(b"time [s],v\n0,1\n")
        file.truncate(600_000_000)
    with pytest.raises(ac.DataError, match="limit of 500 MB"):
        ac.read(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.xlsx"])
def test_the_limit_counts_what_a_file_unpacks_to(tmp_path, name):
    np.savez_compressed(tmp_path / "a.npz", v=np.zeros(50_000))
    savemat(tmp_path / "a.mat", {"s": {"v": np.zeros(50_000)}}, do_compression=True)
    workbook(tmp_path / "a.xlsx", S=[[0] * 10] * 1_000)
    assert (tmp_path / name).stat().st_size < 100_000
    with pytest.raises(ac.DataError, match=r"unpacks to more than the limit of 0\.1 MB"):
        ac.read(tmp_path / name, max_bytes=100_000)


def test_a_far_away_cell_does_not_fill_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD100000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ac.DataError, match="limit"):
        ac.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])
def test_a_result_opens_unchanged_whatever_its_names_and_size(tmp_path, suffix):
    names = ["=1+1", "+a", "-b", "@c", "'d", "\te", "f;=g", "1e5", "h [m]", "i\rj", "time", "T"]
    units = ["", "V", "C", "", "", "", "", "F", "", "", "s", "C"]
    values = np.random.default_rng(0).normal(size=(len(names), 3))
    formats.write(tmp_path / f"a{suffix}", formats.SavedRun(np.arange(3.0), names, units, values))
    data = ac.read(tmp_path / f"a{suffix}", max_bytes=10)
    assert (data.names, list(data.units.values())) == (names, units)
    assert_array_equal([data[name] for name in names], values)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "1e5", "f;=g", "plain"]
    formats.write(tmp_path / "a.csv", formats.SavedRun(np.zeros(1), names, [""] * 7, np.eye(7, 1)))
    header = next(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert header[1:] == ["'=1+1", "'+a", "'-b", "'@c", "'1e5", "f;'=g", "plain"]


def test_a_result_that_a_spreadsheet_saved_again(tmp_path):
    text = "time [s];'=a [V];tank.q [C];x[0];x[1];acausal_format\n0,5;1,5;2;3;4;1\n"
    (tmp_path / "a.csv").write_text(text)
    data = ac.read(tmp_path / "a.csv")
    assert dict(data.units) == {"=a": "V", "tank.q": "C", "x[0]": "", "x[1]": ""}
    assert_array_equal(data["x"], [[3], [4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "no workbook file"),
        (b"MATLAB 7.3".ljust(124) + b"\0\2IM", "no MAT file"),
        (b"#1\ndouble a(2,2)\n0 1\n2\n", r"line 2 declares a\(2,2\), but 3 numbers"),
        (b"#1\ndouble a(2,2)\n0 1\n2 x\n", "line 4.*'x' is not a number"),
    ],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(ac.DataError, match=message):
        ac.read(tmp_path / "a.dat")
