"""Plots in other units than SI."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import thermal as th

import acausal as ac

pytestmark = pytest.mark.quick


class Gauges(ac.Component):
    port = th.HeatPort()
    ambient = ac.Parameter("K", default="20 degC")
    margin = ac.Parameter("K", default="5 degC", difference=True)
    rise = ac.Variable("K")
    above = ac.Variable("K")
    mean = ac.Variable("K")
    limit = ac.Variable("K")
    guessed = ac.Variable("K")
    f = ac.Variable("Hz")
    share = ac.Variable("1")
    work = ac.Variable("J")

    def equations(self):
        yield self.port.Q_flow == 0
        yield self.rise == self.port.T - self.ambient
        yield self.above + 273.15 == self.port.T
        yield self.mean == (self.port.T + self.ambient) / 2
        yield self.limit == self.port.T + self.margin
        yield self.guessed == 30 + ac.sin(ac.time)
        yield self.f == 50
        yield self.share == 0.25
        yield self.work == 3600


@pytest.fixture(scope="module")
def result():
    m = workloads.motor()
    m.furnace, m.wall = th.TemperatureSource(T=900), th.ThermalResistor(R=1e3)
    m.gauge, m.sensor = Gauges(), th.TemperatureSensor()
    m.error = blocks.Feedback(u1=1200, u2=m.sensor.y)
    m.connect(m.furnace.port, m.wall.port_a, m.gauge.port, m.sensor.port)
    m.connect(m.wall.port_b, m.air.port)
    return ac.simulate(m, 120, times=11)


@pytest.fixture(autouse=True)
def closing():
    yield
    plt.close("all")


def curves(figure):
    return {line.get_label(): line.get_ydata() for axes in figure.axes for line in axes.lines}


def labels(figure):
    return [axes.get_ylabel() for axes in figure.axes] + [figure.axes[-1].get_xlabel()]


@pytest.mark.parametrize(
    "units",
    [
        {"copper.T": "degC", "rotor.w": "rpm", "time": "min", "load.w": "rpm"},
        {"copper.T": "°C", "*.T": "degF", "*.w": "rpm", "t": "min"},
        ["degC", "rpm", "min", "bar"],
    ],
)
def test_values_and_labels(result, units):
    figure = result.plot("copper.T", "rotor.w", "coil.i", units=units)
    assert labels(figure) == ["copper.T [°C]", "rotor.w [rpm]", "coil.i [A]", "time [min]"]
    assert curves(figure)["copper.T"] == pytest.approx(result["copper.T"] - 273.15)
    assert curves(figure)["rotor.w"] == pytest.approx(result["rotor.w"] * 30 / math.pi)
    assert figure.axes[0].lines[0].get_xdata() == pytest.approx(np.linspace(0, 2, 11))


def test_a_difference_of_temperatures_gets_no_offset(result):
    celsius = {
        "wall.dT": 606.85,
        "gauge.rise": 606.85,
        "gauge.above": 626.85,
        "gauge.margin": 5,
        "error.y": 300,
        "gauge.mean": (626.85 + 20) / 2,
        "gauge.limit": 631.85,
        "gauge.ambient": 20,
        "sensor.y": 626.85,
    }
    figure = result.plot(*celsius, units=dict.fromkeys(celsius, "degC"))
    assert {path: y[-1] for path, y in curves(figure).items()} == pytest.approx(celsius)
    assert [label[-5:] for label in labels(figure)[:2]] == ["[Δ°C]", " [°C]"]
    fahrenheit = curves(result.plot("wall.dT", "furnace.T", units="degF"))
    assert [y[0] for y in fahrenheit.values()] == pytest.approx([606.85 * 1.8, 900 * 1.8 - 459.67])


def test_a_doubtful_temperature_warns(result):
    with pytest.warns(ac.ModelWarning, match="delta_degC"):
        result.plot("gauge.guessed", units="degC")
    figure = result.plot("gauge.guessed", units={"gauge.guessed": "delta_degC"})
    assert curves(figure)["gauge.guessed"][0] == pytest.approx(30)


def test_a_list_keeps_apart_what_only_has_the_same_dimension(result):
    names = "rotor.w", "gauge.f", "load.phi", "gauge.share", "gauge.work", "rotor.flange_a.tau"
    shown = labels(result.plot(*names, units=["kHz", "deg", "Wh"]))[:-1]
    assert [label.partition(" ")[2] for label in shown] == [
        *("[rad/s]", "[kHz]", "[deg]", "", "[Wh]", "[N*m]")
    ]
    shown = labels(result.plot(*names, units=["rpm", "percent", "mN*m"]))[:-1]
    assert [label.partition(" ")[2] for label in shown] == [
        *("[rpm]", "[Hz]", "[rad]", "[%]", "[J]", "[mN*m]")
    ]


@pytest.mark.parametrize(
    ("units", "words"),
    [
        ({"rotor.w": "degC"}, "rotor.w cannot be shown in degC. It is in rad/s"),
        ({"rotor.w": "Hz"}, "2π"),
        ({"gauge.f": "rpm"}, "2π"),
        ({"time": "m"}, "the time cannot be shown in m"),
        ({"rotr.w": "rpm"}, "Did you mean 'rotor.w'"),
        (["furlongz"], "not a known unit"),
        ("bar", "fits nothing"),
        ({"rotor.w": 60}, "takes texts"),
    ],
)
def test_a_wrong_unit_is_an_error(result, units, words):
    with pytest.raises(ac.ModelError, match=words):
        result.plot("rotor.w", "gauge.f", units=units)


def test_a_file_is_plotted_alike_and_its_names_stay_text(tmp_path):
    (tmp_path / "log.csv").write_text("time [s],$a_$ [K],rise [K],plain\n0,300,0,1\n1,310,10,2\n")
    data = ac.read(tmp_path / "log.csv")
    figure = data.plot(units=["degC"], file=tmp_path / "log.png")
    assert [y[-1] for y in curves(figure).values()] == pytest.approx([36.85, 10, 2])
    with pytest.raises(ac.ModelError, match="plain has no unit"):
        data.plot(units={"plain": "mV"})


def test_studies_are_plotted_alike():
    m, units = workloads.motor(), ["degC", "rpm", "min"]
    m.spare = ac.Variants({"a": th.TemperatureSource(T=300), "b": th.TemperatureSource(T=310)})
    model, outputs = ac.compile(m), ["copper.T", "cooling.dT"]
    run, values = ac.simulate(model, 60), {"winding.R": [0.5, 0.6]}
    runs = ac.sweep(model, 60, values, outputs=outputs)
    assert {"copper.T", "winding.R"} <= set(runs._ipython_key_completions_())
    spread = ac.propagate(model, 60, {"winding.R": ac.Normal(0.5, 0.01)}, outputs=outputs)
    figures = [
        runs.plot(units={"*T": "degC", "rotor.w": "rpm", "time": "min"}),
        spread.plot(units=units),
        ac.verify(model, 60, outputs=outputs).plot(*outputs, units=units),
        ac.compare(m, 60, outputs=outputs).plot(units=units),
    ]
    for figure in figures:
        lines = {axes.get_ylabel(): axes.lines[0] for axes in figure.axes}
        for label, rise in ("copper.T [°C]", 20), ("cooling.dT [Δ°C]", 0):
            end = lines[label].get_xydata()[-1]
            assert end == pytest.approx([1, run.final["cooling.dT"] + rise], rel=1e-4)
    density = spread.final.plot(units=units).axes[0]
    assert density.lines[-1].get_xdata()[0] == pytest.approx(spread.mean["copper.T"][-1] - 273.15)
    speed = ac.steady_state(model)["rotor.w"] * 30 / math.pi
    for steady in ac.sweep(model, "steady", values), ac.steady_state(model, along=values):
        line = steady.plot("rotor.w", units=units).axes[0].lines[0]
        assert line.get_ydata()[0] == pytest.approx(speed)


def test_an_audit_in_other_units(result):
    audit = result.energy()
    for units in (["Wh", "min"], {"energy": "Wh", "time": "min"}):
        bars, course = audit.plot(units=units).axes
        assert (bars.get_xlabel(), course.get_xlabel()) == ("energy [Wh]", "time [min]")
        end = course.lines[0].get_xydata()[-1]
        assert end == pytest.approx([2, audit.supplied.total / 3600])
        assert sum(bar.get_width() for bar in bars.containers[0]) == pytest.approx(end[1])
    with pytest.raises(ac.ModelError, match="only 'energy' and 'time'"):
        audit.plot(units={"rotor.w": "rpm"})


def test_a_file_is_a_keyword(result, tmp_path):
    runs = ac.sweep(blocks.FirstOrder(T=1, u=1), 1, {"T": [1, 2]})
    for subject, file in [(result, "x.png"), (result, tmp_path / "x.svg"), (runs, "x.pdf")]:
        with pytest.raises(ac.ModelError, match="To save the plot, write file="):
            subject.plot(file)
    result.save(tmp_path / "run.csv")
    with pytest.raises(ac.DataError, match="To save the plot, write file="):
        ac.read(tmp_path / "run.csv").plot("x.png")
    with pytest.raises(TypeError):
        ac.Table([0, 1], [0, 1]).plot(tmp_path / "x.png")


def test_a_table_in_other_units():
    table = ac.Table([[-10, 10], [30, 40]], [[1, 2], [3, 4]], units=("degC", "degC", "kW"))
    for units in (["degC", "kW"], {"axis 0": "degC", "axis 1": "degC", "value": "kW"}):
        lines, area, _ = table.plot(units=units).axes
        assert [text.get_text() for text in lines.get_legend().texts] == ["30", "40"]
        assert lines.lines[0].get_xydata()[-1] == pytest.approx([10, 3])
        assert (area.get_ylabel(), area.get_ylim()) == ("axis 1 [°C]", pytest.approx((30, 40)))
