"""Revolutions, differences of temperature, and the words of headers."""

import math

import pint
import pytest
from acausal.components import blocks, magnetic
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_names, dae, message_of, system
from pytest import approx

import acausal as ac
from acausal import quantity as q
from acausal.core.units import vocabulary
from acausal.core.units.quantities import array_to_si, to_si

RPM = math.tau / 60


@pytest.fixture
def log(tmp_path):
    def write(title, time="time (s)"):
        (tmp_path / "log.csv").write_text(f"{time};{title}\n0;20\n1;20\n", "utf-8")
        return tmp_path / "log.csv"

    return write


def holder(unit, **keywords):
    return dae(lambda s: [s.y == s.u], u=ac.Input(unit, **keywords), y=ac.Variable(unit))


def value_of(part, name="y", **options):
    return ac.simulate(part, 1, **options).final[name]


def test_a_newton_metre_needs_no_declaration():
    assert ac.Table([0, 1], ["0 Nm", "5 Nm"]).values.tolist() == [0, 5]
    assert value_of(blocks.LimPID(y_max="5 Nm", u_s=1e6, u_m=0)) == approx(5)


def test_a_table_takes_texts_anywhere():
    table = ac.Table([[0, "1 min"], ["1 mm", "1 cm"]], [["1 kW", "1 W"], [0, "2 kW"]])
    assert (table.values.tolist(), table.units) == ([[1000, 1], [0, 2000]], ("s", "m", "W"))
    assert ac.Table([0, 1], ["0 degC", "9 degF"], units=("s", "delta_degC"))(1) == approx(5)
    assert "does not fit" in message_of(lambda: ac.Table([0, 1], ["1 Hz", "1 rpm"]), ac.DataError)


def test_the_library_counts_turns():
    assert rot.LeadScrew(lead="5 mm/revolution")._settings["lead"] == approx(5e-3)
    assert magnetic.ElectroMagneticConverter(N="100 turns")._settings["N"] == 100


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("1024 pulses per rev", "1", 1024),
        ("1024 ppr", "1/rad", 1024 / math.tau),
        ("1.8 deg/step", "rad", math.radians(1.8)),
        ("200 turns/m", "1/m", 200),
        ("200 rev/m", "rad/m", 200 * math.tau),
        ("250 nH/turn^2", "H", 250e-9),
        ("3000/min", "rad/s", 3000 * RPM),
        ("3000 per minute", "Hz", 50),
        ("50 cycles/s", "Hz", 50),
        ("60 1/min/s", "rad/s^2", math.tau),
        ("1 mNm/krpm", "N*m*s", 1e-6 / RPM),
        ("1 N*m*min", "N*m*s/rad", 1 / RPM),
        ("1 W*min", "J", 60),
        ("6 V/min", "V/s", 0.1),
        ("6 K min^-1", "K/s", 0.1),
        ("0.6 W/mK", "W/(m*K)", 0.6),
        ("4 kJ/kg·°C", "J/(kg*K)", 4000),
        ("9 ppm/°F", "1/K", 16.2e-6),
        ("7 L/100km", "m^2", 7e-8),
        ("1 lb-ft^2", "kg*m^2", 0.45359237 * 0.3048**2),
        ("−5 mil", "m", -127e-6),
        ("5 pH", "H", 5e-12),
        (pint.Quantity(5, "mm/revolution"), "m", 5e-3),
        (pint.Quantity(60, "rpm"), "rad/s", math.tau),
        (pint.Quantity(5, "delta_degF"), "K", 5 / 1.8),
        (pint.Quantity(5, "dimensionless"), "1", 5),
    ],
)
def test_a_value_for_its_declaration(text, unit, expected):
    assert ac.Parameter(unit, default=text).default == approx(expected)


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        *[(f"1 {unit}", "1", "logarithmic") for unit in ("octave", "decade", "dB", "Np")],
        *[(f"1 {unit}", None, "logarithmic") for unit in ("dBm/Hz", "V/decade", "dB(A)")],
        *[(f"1 {unit}", "Pa", "gauge") for unit in ("barg", "bar g", "kPa(g)", "PSIG", "atü")],
        *[(f"1 {unit}", None, "not a known") for unit in ("k", "rms", "act", "ft 3 in", "m^99")],
        ("7 pH", None, "acidity"),
        ("1 N*m/rev", "N*m", "2π"),
        ("1 mL/min/rpm", "m^3", "2π"),
        ("1000 steps/s", "rad/s", "2π"),
        ("1 1/h", "rad/s", "2π"),
        ("1 V/Hz", "N*m/A", "2π"),
        ("60 rpm", "Hz", "2π"),
        ("1 Nl/min", "m^3/s", "standard conditions"),
        ("1 " + "(" * 10_000, None, "too long"),
        (pint.Quantity(5, "Nm"), None, "N*m"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_what_no_factor_converts_is_refused(text, unit, cause):
    assert cause in message_of(lambda: ac.Parameter(unit, default=text))


def test_every_symbol_has_the_size_that_pint_gives_it():
    for symbol, (prefixes, _) in vocabulary.SYMBOLS.items():
        word = {"rev": "revolution"}.get(symbol, symbol)
        for prefix in ["", *prefixes * (symbol != "degC")]:
            expected = pint.Quantity(1.0, prefix + word).to_base_units().magnitude
            assert array_to_si(1, prefix + symbol)[0] == approx(expected, rel=1e-12), symbol


def test_turns_without_a_declared_unit():
    assert value_of(rot.Speed(w=blocks.Constant(k="60 1/min")), "w") == approx(math.tau)
    assert "may be an angle" in message_of(lambda: value_of(blocks.Gain(k="0.1 1/min", u=1)))
    assert value_of(blocks.Gain(k="6 count/min", u=1)) == approx(0.1)
    lead = holder("m", default=blocks.Constant(k="5 mm/rev"))
    assert "count as 1" in message_of(lambda: value_of(lead))


def test_an_implied_unit_takes_a_speed():
    part = dae(lambda s: [s.y == s.k], y=ac.Variable("rad/s"), k=ac.Parameter(default="30 rpm"))
    assert value_of(part) == approx(math.pi)
    assert value_of(part, parameters={"k": "60 rpm"}) == approx(math.tau)
    assert "2π" in message_of(lambda: value_of(part, parameters={"k": "60 1/min"}))


def test_an_amplitude_is_no_rms_value():
    assert to_si("230 Vrms", "V") == 230
    assert "peak" in message_of(lambda: blocks.Sine(amplitude="230 Vrms", f=50))
    source = el.VoltageSource(v=blocks.Sine(f=50))
    assert "peak" in message_of(lambda: value_of(source, parameters={"v.amplitude": "2 Vpp"}))


def wall():
    return system(
        "heater.port body.port wall.port_a",
        "wall.port_b air.port",
        heater=th.HeatSource(Q_flow=1),
        body=th.HeatCapacitor(C=1),
        wall=th.ThermalConductor(G=2),
        air=th.TemperatureSource(T="20 degC"),
    )


def test_a_variable_that_is_a_difference():
    m = wall()
    assert ac.simulate(m, 1, initial={"wall.dT": "5 degC"})["wall.dT"][0] == approx(5)
    assert ac.simulate(m, 1, initial={"body.T": "5 degC"})["body.T"][0] == approx(278.15)
    point = ac.trim(m, targets={"wall.dT": "5 degC"}, free=["heater.Q_flow"])
    assert point["heater.Q_flow"] == approx(10)
    spread = ac.propagate(m, "steady", {"heater.Q_flow": ac.Normal(10, 1)}, outputs=["wall.dT"])
    assert spread.probability("wall.dT", above="9 degF") == approx(0.5)


def test_a_block_does_not_take_a_temperature_for_a_difference():
    m = wall()
    m.switch = blocks.Hysteresis(u=m.wall.dT, u_low="4 degC", u_high="5 degC")
    assert_names(message_of(lambda: ac.compile(m)), "switch.u_low", "delta_degC")
    rise = holder("K", difference=True, default=blocks.Constant(k="5 degC"))
    assert "delta_degC" in message_of(lambda: ac.compile(rise))
    rise.u = blocks.Constant(k="5 delta_degC")
    assert value_of(rise) == approx(5)


def test_an_axis_in_celsius_is_not_called_with_a_difference():
    def loss(unit):
        m = wall()
        m.probe = blocks.Gain(k=1, u=ac.Table([0, 9], [0, 9], units=(unit, "W"))(m.wall.dT))
        return ac.steady_state(m)["probe.y"]

    assert "delta_degC" in message_of(lambda: loss("degC"))
    assert loss("delta_degC") == approx(0.5)


def temperature(formula):
    declared = {
        "T0": ac.Parameter("K", default="25 degC"),
        "rise": ac.Parameter("K", default=5),
        "dT": ac.Parameter("K", default=5, difference=True),
        "x": ac.Parameter("1", default=0.5),
    }
    return value_of(dae(lambda s: [s.y == formula(s)], y=ac.Variable("K"), **declared))


@pytest.mark.parametrize(
    "formula",
    [
        lambda s: q("25 degC") + q("5 degC") * ac.sin(ac.time),
        lambda s: q("25 degC") + q("5 degC"),
        lambda s: q("77 degF") - s.x * q("9 degF"),
        lambda s: q("25 degC") + ac.where(ac.time > 0.5, q("5 degC"), 0),
        lambda s: q("25 degC") + q("5 degC") / q("1 s") * ac.time,
        lambda s: q("25 degC") + 2 * q("5 degC"),
        lambda s: s.T0 + q("5 degC"),
        lambda s: 298.15 + q("5 degC") * ac.sin(ac.time),
        lambda s: ac.where(s.dT > q("5 degC"), s.T0, 0),
        lambda s: ac.where(s.T0 - q("20 degC") > q("2 degC"), s.T0, 0),
    ],
)
def test_celsius_as_a_difference_in_a_formula_is_refused(formula):
    assert_names(message_of(lambda: temperature(formula)), "is used as a difference", " K'")


def test_quantities_as_initial_values():
    body = th.HeatCapacitor(C=1, initial={"T": q("25 degC") + q("5 degC")})
    assert_names(message_of(lambda: ac.compile(body)), "initial value of T", "'5 K'")
    assert "2π" in message_of(lambda: ac.compile(rot.Inertia(J=1, initial={"w": q("50 Hz")})))


def test_the_same_in_an_input():
    swing = th.TemperatureSource(T=q("25 degC") + q("5 degC") * ac.sin(ac.time))
    assert_names(message_of(lambda: ac.compile(swing)), "'5 degC'", "'5 K'")
    swing.T = q("25 degC") - q("5 degC")
    assert "'5 K'" in message_of(lambda: ac.compile(swing))
    swing.T = q("25 degC") + q("5 K") * ac.sin(ac.time)
    assert ac.simulate(swing, 3).max("T") == approx(303.15)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda s: q("25 degC") + s.rise * s.x, 300.65),
        (lambda s: q("25 degC") + s.rise, 303.15),
        (lambda s: q("20 degC") + (q("80 degC") - q("20 degC")) * s.x, 323.15),
        (lambda s: s.x * q("80 degC") + (1 - s.x) * q("20 degC"), 323.15),
        (lambda s: s.x * s.T0 + (1 - s.x) * q("35 degC"), 303.15),
        (lambda s: (s.T0 + q("35 degC")) / 2, 303.15),
        (lambda s: s.T0 - q("20 degC"), 5),
        (lambda s: q("20 degC") - s.T0, -5),
        (lambda s: s.T0 * (s.T0 / q("25 degC")) ** 1.5, 298.15),
        (lambda s: ac.minimum(s.T0, q("20 degC")), 293.15),
    ],
)
def test_celsius_as_a_temperature_in_a_formula_passes(formula, expected):
    assert temperature(formula) == approx(expected)


@pytest.mark.parametrize(
    ("title", "value", "unit"),
    [
        ("Winkel (Grad)", math.radians(20), "rad"),
        ("Flow (lpm)", 0.02 / 60, "m^3/s"),
        ("Delay (mSec)", 0.02, "s"),
        ("Duration (uS)", 2e-5, "s"),
        ("Inductance (pH)", 2e-11, "H"),
        ("Rth (C/W)", 20, "K/W"),
        ("Acidity (pH)", 20, "pH"),
        ("Signal [a.u.]", 20, "a.u."),
        ("Pressure (psig)", 20, "psig"),
        ("Temperatur (Grad)", 20, "Grad"),
        ("der(h)", 20, ""),
        ("der(m) [kg/h]", 20 / 3600, "kg/s"),
        *[(f"Level [{word}]", 20, word) for word in ("Mg", "dT", "point", "grade", "ADC", "ppt")],
        *[(f"Level ({word})", 20, "") for word in ("pm", "am", "dm3x", "hm", "cs", "Gs", "dV")],
        *[
            (f"{name} (°C)", 293.15, "K")
            for name in ("Riser temp", "Diffuser temp", "DTS", "Sunrise", "High-rise roof", "DTC1")
        ],
        *[
            (f"{name} (°C)", 20, "K")
            for name in ("dT", "ΔT", "wall.dT", "deltaT", "Delta T", "TempRise", "T_diff", "Trise")
        ],
        ("Superheat (°F)", 20 / 1.8, "K"),
    ],
)
def test_the_words_of_a_header(log, title, value, unit):
    data = ac.read(log(title))
    assert (data[title][0], data.units[title]) == (approx(value), unit)


@pytest.mark.parametrize("name", ["Diff oil temp", "Rear diff temp", "Delta winding temp"])
def test_a_name_that_may_be_a_difference_asks(log, name):
    file = log(f"{name} (°C)")
    assert "units=" in message_of(lambda: ac.read(file)[name], ac.DataError)
    assert ac.read(file, units={name: "degC"})[name][0] == approx(293.15)


def test_a_row_of_units_that_do_not_convert(tmp_path):
    (tmp_path / "rig.csv").write_text("Inlet,Flow,Outlet\npsig,lpm,barg\n1,2,3\n4,5,6\n")
    units = dict(ac.read(tmp_path / "rig.csv").units)
    assert units == {"Inlet": "psig", "Flow": "m^3/s", "Outlet": "barg"}


def test_the_unit_of_the_time(log):
    assert ac.read(log("y", "Time (mSec)")).t[1] == approx(1e-3)
    file = log("y", "Time (frames)")
    assert "units=" in message_of(lambda: ac.read(file).t, ac.DataError)
    assert ac.read(file, units={"Time (frames)": "ms"}).t[1] == approx(1e-3)


def called_in_an_equation(table):
    return value_of(dae(lambda s: [s.y == 2 * table(ac.time) / 2], y=ac.Variable("Pa")))


def through_an_experiment(file, **options):
    record = ac.Experiment.read(file, {"u": ac.read(file).names[0]}, {"y": [0, 0]}, **options)
    return -ac.validate(holder("Pa"), [record]).residuals["y"][0]


def measured_by_an_experiment(file, **options):
    record = ac.Experiment.read(file, {"u": 0}, {"y": ac.read(file).names[0]}, **options)
    return ac.validate(holder("Pa"), [record]).residuals["y"][0]


USES = {
    "input": lambda f, **o: value_of(holder("Pa", default=ac.Table.read(f, **o))),
    "inputs=": lambda f, **o: value_of(
        holder("Pa", default=0), inputs={"u": ac.Table.read(f, **o)}
    ),
    "block": lambda f, **o: value_of(
        holder("Pa", default=blocks.TimeTable(table=ac.Table.read(f, **o)))
    ),
    "formula": lambda f, **o: value_of(holder("Pa", default=ac.Table.read(f, **o)(ac.time))),
    "equation": lambda f, **o: called_in_an_equation(ac.Table.read(f, **o)),
    "experiment's input": through_an_experiment,
    "measurement": measured_by_an_experiment,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("title", ["P (psig)", "P [blips]", "P (blips)", "P barg", "p_bar", "PSI"])
def test_an_unknown_unit_is_shown_but_not_used(log, title, use):
    file = log(title)
    (name,) = ac.read(file).names
    assert ac.read(file)[name][0] == ac.Table.read(file)(0) == 20
    assert f"units={{{name!r}: " in message_of(lambda: USES[use](file), ac.AcausalError)
    assert USES[use](file, units={name: "bar"}) == approx(2e6)
    assert USES[use](file, units={name: ""}) == approx(20)


def test_an_axis_of_unknown_unit_is_not_called(log):
    file = log("Gain", time="Speed (blips)")

    def gain(**options):
        return value_of(blocks.CombiTable1Ds(table=ac.Table.read(file, **options), u=0.05))

    assert "units=" in message_of(gain)
    assert gain(units={"Speed (blips)": "rpm"}) == approx(20)


@pytest.mark.parametrize(
    ("title", "unit"),
    [("Signal [a.u.]", "1"), ("Acidity (pH)", None), ("Force (rms)", "N"), ("V(in)", "V")],
)
def test_plain_numbers_need_no_unit(log, title, unit):
    assert value_of(holder(unit, default=ac.Table.read(log(title)))) == approx(20)


def test_a_map_with_an_unknown_unit_in_its_corner_is_not_called(tmp_path):
    (tmp_path / "map.csv").write_text("Pressure (psig),1,2\n1,2,3\n2,3,4\n")

    def lookup(**options):
        table = ac.Table.read(tmp_path / "map.csv", **options)
        return value_of(blocks.CombiTable2Ds(table=table, u1=1, u2=1))

    assert "gauge" in message_of(lookup)
    assert lookup(units=("", "", "kPa")) == approx(2000)


def test_a_saved_column_of_unknown_unit_stays_unknown(log, tmp_path):
    ac.read(log("P (psig)")).save(tmp_path / "copy.csv")
    assert "gauge" in message_of(lambda: holder("Pa", default=ac.Table.read(tmp_path / "copy.csv")))
