"""Dates, formulas and merged cells in workbooks of each format. All data here are synthetic."""

import datetime
import zipfile

import numpy as np
import pytest
import xlsxwriter
import xlwt
from numpy.testing import assert_allclose, assert_array_equal

import acausal as ac

HOURS = [0, 1, 2, 27, 28, 101]
MOMENTS = [datetime.datetime(2024, 1, 30) + datetime.timedelta(hours=hours) for hours in HOURS]
FORMATS = {datetime.datetime: "yyyy-mm-dd hh:mm", datetime.date: "d/m/yy", datetime.time: "h:mm"}


@pytest.fixture(params=["xlsx", "xls"])
def write(request, tmp_path):
    """Write rows, and merge ranges that are given as (top, left, bottom, right)."""

    def write(rows, merged=(), formats=FORMATS):
        path = tmp_path / f"a.{request.param}"
        if request.param == "xls":
            book = xlwt.Workbook()
            sheet = book.add_sheet("Log", cell_overwrite_ok=True)
            styles = {kind: xlwt.easyxf(num_format_str=form) for kind, form in formats.items()}
            for top, left, bottom, right in merged:
                sheet.write_merge(top, bottom, left, right)
        else:
            book = xlsxwriter.Workbook(path)
            sheet = book.add_worksheet()
            styles = {kind: book.add_format({"num_format": form}) for kind, form in formats.items()}
            for span in merged:
                sheet.merge_range(*span, "")
        for line, row in enumerate(rows):
            for place, value in enumerate(row):
                if value is not None:
                    style = [styles[type(value)]] if type(value) in styles else []
                    sheet.write(line, place, value, *style)
        book.save(path) if request.param == "xls" else book.close()
        return path

    return write


@pytest.mark.parametrize(
    "cells",
    [
        lambda moment: [moment.date(), moment.time()],
        lambda moment: [datetime.datetime.combine(moment, datetime.time()), moment.time()],
        lambda moment: [moment.strftime("%Y-%m-%d 00:00:00"), moment.strftime("%H:%M")],
        lambda moment: [moment.date(), moment],
        lambda moment: [moment, moment.time()],
    ],
)
def test_dates_beside_times(write, cells):
    rows = [["Date", "Time", "v"], *([*cells(moment), 1] for moment in MOMENTS)]
    assert_array_equal(ac.read(write(rows)).t / 3600, HOURS)


@pytest.mark.parametrize("form", ["h:mm", "[h]:mm:ss"])
def test_times_beyond_a_day(write, form):
    path = write([["Time", "v"], *([hours / 24, 1] for hours in HOURS)], formats={float: form})
    assert_array_equal(ac.read(path).t / 3600, HOURS)


def test_a_date_merged_over_its_rows(write):
    rows = [
        [m.date() if h in (0, 27, 101) else None, m.time(), 1]
        for m, h in zip(MOMENTS, HOURS, strict=True)
    ]
    path = write([["Date", "Time", "v"], *rows], [(1, 0, 3, 0), (4, 0, 5, 0)])
    assert_array_equal(ac.read(path).t / 3600, HOURS)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            [["Time (min)", "Temperature (°C)", None], [None, "Inlet", "Outlet"]],
            ["Inlet", "Outlet"],
        ),
        ([["Time (min)", "T", None], [None, "°C", "°C"]], ["T [°C] #1", "T [°C] #2"]),
    ],
)
def test_a_header_of_merged_cells(write, header, names):
    rows = [["Bench 3"], *header, [0, 20, 30], [1, 21, 31]]
    data = ac.read(write(rows, [(0, 0, 0, 2), (1, 0, 2, 0), (1, 1, 1, 2)]))
    assert data.names == names
    assert_allclose([data.t, *data["*"] - 273.15], [[0, 60], [20, 21], [30, 31]])


def test_a_map_under_a_merged_caption(write):
    rows = [[None, "U [kV]"], ["I [mA]", 1, 2], [1000, 1, 2], [2000, 3, 4]]
    table = ac.Table.read(write(rows, [(0, 1, 0, 2)]))
    assert_allclose([*table.axes, *table.values], [[1, 2], [1e3, 2e3], [1, 2], [3, 4]])


def formulas(path, results):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["t", "u", "p"])
        for line, result in enumerate(results, 1):
            sheet.write_row(line, 0, [line, line - 1])
            sheet.write_formula(line, 2, f"=2*B{line + 1}", None, result)
    return path


def test_formulas_that_were_never_computed_are_no_zeros(tmp_path):
    path = formulas(tmp_path / "a.xlsx", [0, 0, 0])
    with pytest.raises(ac.DataError, match=r"line 2, column 'p': '=2\*B2' is a formula.*text="):
        ac.read(path)
    assert_array_equal(ac.read(path, text="p")["u"], [0, 1, 2])


def test_a_formula_whose_result_is_zero(tmp_path):
    assert_array_equal(ac.read(formulas(tmp_path / "a.xlsx", [0, 2, 4]))["p"], [0, 2, 4])
    with (
        zipfile.ZipFile(formulas(tmp_path / "a.xlsx", [0])) as old,
        zipfile.ZipFile(tmp_path / "computed.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert_array_equal(ac.read(tmp_path / "computed.xlsx")["p"], [0])


def test_percent_is_never_applied_twice(write):
    path = write([["t", "SOC (%)", "RH (%)"], [0, 0.57, 40], [1, 0.5, 1]], formats={float: "0%"})
    if path.suffix == ".xls":
        with pytest.raises(ac.DataError, match=r"give units=\{'SOC': '1'\}"):
            ac.read(path)["SOC"]
    data = ac.read(path, units={"SOC": "1"} if path.suffix == ".xls" else None)
    assert_allclose([data["SOC"], data["RH"]], [[0.57, 0.5], [0.4, 0.01]])


def test_an_opendocument_sheet(tmp_path):
    def cell(kind, value):
        key = {"string": "string-value", "float": "value"}.get(kind, f"{kind}-value")
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    rows = [cell("string", "Date") + cell("string", "Time") + cell("string", "U (mV)")]
    for moment, hours in zip(MOMENTS, HOURS, strict=True):
        time = cell("time", f"PT{moment.hour:02}H00M00S")
        rows.append(cell("date", moment.date()) + time + cell("float", hours + 0.125))
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="Log">{table}</table:table>')
    data = ac.read(tmp_path / "a.ods")
    assert_allclose([data.t / 3600, 1000 * data["U"]], [HOURS, np.add(HOURS, 0.125)])


def test_a_stray_cell_is_refused_before_its_rectangle_is_filled(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["t", "u"], [0, 1], [1, 2]]):
            sheet.write_row(row, 0, cells)
        sheet.write("XFD5000", 1)
    monkeypatch.delattr("python_calamine.load_workbook")
    with pytest.raises(ac.DataError, match="max_bytes"):
        ac.read(path)
