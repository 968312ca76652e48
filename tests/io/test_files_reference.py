"""Files from real instruments, against NumPy's and SciPy's readers told the layout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import acausal as ac
from acausal.io.table_files import read_table


@pytest.fixture
def measured(reference):
    return reference / "measured"


def columns(path, skip, separator=",", **options):
    text = path.read_text("latin-1").replace("\0", "")
    lines = (text if separator == "," else text.replace(",", ".")).splitlines()
    return np.loadtxt(lines, delimiter=separator, skiprows=skip, unpack=True, **options)


@pytest.mark.parametrize("name", ["leaf_cell_hppc_25C.csv", "leaf_cell_discharge_1C.csv"])
def test_battery_cycler(measured, name):
    data = ac.read(measured / "battery" / name)
    t, loop, volts, amp_hours = columns(measured / "battery" / name, 1, usecols=(1, 3, 9, 11))
    assert_array_equal([data.t, data["Loop #1"]], [t, loop])
    assert_array_equal([data[key] for key in ("Voltage", "voltage", "Voltage(V)")], [volts] * 3)
    assert_allclose(data["Capacity"], 3600 * amp_hours)
    assert (data.units["Capacity"], set(data.text("Mode"))) == ("C", {"REST", "CHRG", "DCHG"})


@pytest.mark.parametrize(
    ("name", "skip", "separator", "names", "unit", "scale"),
    [
        ("formats/keysight_scope_0.csv", 2, ",", ["1", "2"], "V", 1),
        ("formats/tektronix_mso64.csv", 14, ",", ["REF7"], "V", 1),
        ("formats/ltspice_transient.csv", 1, "\t", ["V(vin)", "V(vout)"], "", 1),
        ("battery/leaf_cell_ocv_25C.csv", 1, ",", ["discharged_Ah", "soc", "voltage_V"], "", 1),
        (
            "formats-gpl/pico_logger_decimal_comma.txt",
            2,
            "\t",
            [f"Kanal {k}" for k in range(1, 8)],
            "V",
            1e-3,
        ),
    ],
)
def test_time_and_channels(measured, name, skip, separator, names, unit, scale):
    if not (measured / name).exists():
        pytest.skip(f"{name} is not among the reference files")
    data, expected = ac.read(measured / name), columns(measured / name, skip, separator)
    assert dict(data.units) == dict.fromkeys(names, unit)
    assert_array_equal(data.t, expected[0])
    assert_allclose(data["*"], scale * expected[1:])


def test_a_time_axis_from_start_and_increment(measured):
    path = measured / "formats/rigol_ds1054z.csv"
    data = ac.read(path)
    assert_allclose(data.t, -3e-7 + 5e-10 * np.arange(1200))
    assert_array_equal(data["CH*"], columns(path, 2, usecols=range(1, 5)))


def test_a_file_without_time(measured):
    path = measured / "dynamic/cascaded_tanks.csv"
    data = ac.read(path)
    assert_array_equal(data["yVal"], columns(path, 1, usecols=3))
    assert_array_equal(data["Ts"], [4] + [np.nan] * 1023)


@pytest.mark.parametrize("name", ["DATA_EMPS.mat", "DATA_EMPS_PULSES.mat"])
def test_mat_records(measured, name):
    data, expected = ac.read(measured / "dynamic" / name), loadmat(measured / "dynamic" / name)
    assert_array_equal([data.t, data["qm"]], [expected["t"][:, 0], expected["qm"][:, 0]])
    assert float(data["gtau"]) == pytest.approx(35.15065)


def test_a_curve_without_a_header(measured):
    path = measured / "formats-gpl/diode_iv_semicolon.csv"
    if not path.exists():
        pytest.skip(f"{path.name} is not among the reference files")
    table = read_table(path)
    assert_array_equal([table.axes[0], table.values], columns(path, 0, ";")[:, ::-1])


@pytest.mark.parametrize(
    ("name", "steps"), [("modelica_tables.txt", "tab1"), ("modelica_tables_v7.mat", "s.s.tab1")]
)
def test_modelica_tables(measured, name, steps):
    path, expected = (
        measured / "formats" / name,
        loadmat(measured / "formats/modelica_tables_v7.mat"),
    )
    assert_array_equal(ac.read(path)[steps], [[0, 0], [1, 0], [1, 1], [2, 4], [3, 9], [4, 16]])
    assert_allclose(read_table(path, 0, 2, table="a").values, expected["a"][:, 2])
    assert_array_equal(read_table(path, table="akima2D").values, expected["akima2D"][1:, 1:])
    assert_allclose(ac.Table.read(path, table=steps)([0.999, 1, 1.5]), [0, 1, 2.5])
    with pytest.raises(ac.DataError, match="Choose x= and y="):
        read_table(path, table="a")
