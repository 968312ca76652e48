"""Spellings of data sheets, and titles as loggers write them."""

import math

import pint
import pytest
from pytest import approx

import acausal as ac

pytestmark = pytest.mark.quick

POUND, OUNCE, FOOT, INCH, GRAVITY = 0.45359237, 0.028349523125, 0.3048, 0.0254, 9.80665


@pytest.mark.parametrize(
    ("given", "unit", "size"),
    [
        ("square meter", "m^2", 1),
        ("cubic feet", "m^3", FOOT**3),
        ("m/s squared", "m/s^2", 1),
        ("kilowatthour", "J", 3.6e6),
        ("µin", "m", 1e-6 * INCH),
        ("cmHg", "Pa", 1333.2239),
        ("mmWS", "Pa", GRAVITY),
        ("in WC", "Pa", 1000 * GRAVITY * INCH),
        ("psf", "Pa", POUND * GRAVITY / FOOT**2),
        ("daNm", "N*m", 10),
        ("megohm", "ohm", 1e6),
        ("mdps", "rad/s", math.radians(1e-3)),
        ("W/m°C", "W/(m*K)", 1),
        ("J/g°C", "J/(kg*K)", 1000),
        ("W/cmK", "W/(m*K)", 100),
        ("nV/√Hz", "V*s^0.5", 1e-9),
        ("mNm/sqrt(W)", "N*m/W^0.5", 1e-3),
        ("oz*in", "N*m", OUNCE * GRAVITY * INCH),
        ("oz*in", "kg*m", OUNCE * INCH),
        ("lb*ft/s**2", "N", POUND * FOOT),
    ],
)
def test_a_spelling_has_its_size(given, unit, size):
    assert ac.Parameter(unit, default=f"1 {given}").default == approx(size)


def test_pint_quantities_whose_long_names_look_like_something_else():
    registry = pint.UnitRegistry()
    for unit in ("inH2O", "inch_H2O_60F", "inch_Hg_32F", "bbl"):
        given = registry.Quantity(1, unit)
        assert ac.Parameter(default=given).default == approx(given.to_base_units().magnitude)


@pytest.fixture
def log(tmp_path):
    def write(title):
        (tmp_path / "log.csv").write_text(f"time,{title}\n0,2\n1,2\n", "utf-8")
        return tmp_path / "log.csv"

    return write


def drive(table, unit):
    class Sink(ac.Component):
        u = ac.Input(unit)
        y = ac.Variable(unit)

        def equations(self):
            yield self.y == self.u

    return ac.simulate(Sink(u=table), 1)["y"][-1]


@pytest.mark.parametrize(
    ("title", "value", "unit"),
    [
        ("Motor position (nm)", 2e-9, "m"),
        ("Motor torque (nm)", 2, "N*m"),
        ("Kraft (in kN)", 2000, "N"),
        ("Draft (in H2O)", 2000 * GRAVITY * INCH, "Pa"),
        ("Flow time (min)", 120, "s"),
        ("Pressure head (in)", 2 * INCH, "m"),
        ("Accumulated mass (g)", 2e-3, "kg"),
        ("acc_x [mg]", 2e-3 * GRAVITY, "m/s^2"),
        ("Wind speed (ms^-1)", 2, "m/s"),
        ("Winkel [grad]", math.radians(2), "rad"),
        ("Delay (mS)", 2e-3, "s"),
        ("Dry-bulb (C)", 275.15, "K"),
        ("dT/dt (C/s)", 2, "K/s"),
        *[
            (f"{name} (°C)", 2, "K")
            for name in ("Temperaturerhöhung", "Spreizung", "T1-T2", "LMTD", "Temperature change")
        ],
        *[(f"{name} (°C)", 275.15, "K") for name in ("Tank-Temp", "Phase change", "Vorlauf")],
    ],
)
def test_a_title_gives_its_unit(log, title, value, unit):
    data = ac.read(log(title))
    assert (data[1][0], *data.units.values()) == (approx(value), unit)


@pytest.mark.parametrize(
    ("title", "unit"),
    [
        *[(title, "K") for title in ("Temperature (C)_1", "Temp°C", "tempF", "Temperature..C.")],
        *[(title, "m/s") for title in ("speedKmh", "speed_km_h")],
        *[(title, "1") for title in ("SOC%", "soc_percent", "Efficiency/%")],
        ("flow_l_min", "m^3/s"),
        ("RPM Motor", "rad/s"),
        ("Voltage_mV_1", "V"),
        ("Q discharge/mA.h", "C"),
    ],
)
def test_a_unit_inside_a_name_needs_the_user_s_word(log, title, unit):
    file = log(title)
    assert ac.read(file)[title][0] == 2
    with pytest.raises(ac.ModelError, match="units="):
        drive(ac.Table.read(file), unit)
    assert drive(ac.Table.read(file, units={title: ""}), unit) == 2


@pytest.mark.parametrize("title", ["FT_101", "bar_force", "Voltage (cell 1)", "sigmA", "Temp Coil"])
def test_an_ordinary_name_counts_as_si(log, title):
    assert drive(ac.Table.read(log(title)), "V") == 2
