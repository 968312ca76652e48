"""The same spellings go down every route from text to a number, and give the same answer."""

import functools
import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import acausal as ac
from acausal.cli import main

RPM, INCH, POUND_FORCE = math.tau / 60, 0.0254, 0.45359237 * 9.80665


class Target(NamedTuple):
    unit: str
    is_difference: bool = False


# For each declaration: spellings, with what 5 of them are in SI.
SPELLINGS = {
    Target("N*m"): {
        "Nm|N-m|N.m|N m|N·m|newton metres": 5,
        "mNm": 5e-3,
        "ft-lb|lbf·ft": 5 * 12 * INCH * POUND_FORCE,
        "oz-in": 5 * INCH * POUND_FORCE / 16,
    },
    Target("rad/s"): {
        "rpm|RPM|rev/min|r/min|U/min|1/min|min^-1|min⁻¹|revolutions per minute": 5 * RPM,
        "°/s|Grad/s": math.radians(5),
    },
    Target("1/s"): {"1/min|min^-1": 5 / 60, "%/h": 0.05 / 3600},
    Target("N*m/A"): {"V/krpm|mV/rpm|V/1000 rpm|mV/(1/min)|mV/min⁻¹|mV·min": 5e-3 / RPM},
    Target("rad/(s*V)"): {"rpm/V|min^-1/V": 5 * RPM},
    Target("m"): {"mm/rev|mm/revolution|mm/U|mm per turn": 5e-3},
    Target("m^3/rad"): {"cm³/rev|cc/rev": 5e-6 / math.tau},
    Target("1"): {"turns": 5, "%": 0.05},
    Target("rad"): {"turns|rev": 5 * math.tau},
    Target("K"): {"°C|deg C": 278.15, "degF": (5 + 459.67) / 1.8},
    Target("K", is_difference=True): {"°C|K": 5, "degF": 5 / 1.8},
    Target("K/W"): {"degC/W|°C/W": 5, "°F/W": 5 / 1.8},
    Target("m^3/s"): {"lpm|l/min": 5e-3 / 60, "gpm": 5 * 231 * INCH**3 / 60},
    Target("A"): {"mAdc|mA rms": 5e-3, "A-turns": 5},
    Target("s"): {"mSec": 5e-3},
    Target("C"): {"mAh": 18},
    Target("Pa"): {"psia": 5 * POUND_FORCE / INCH**2, "bar(a)": 5e5},
}
CASES = [
    pytest.param(target, spelling, expected, id=f"{spelling} as {target.unit}")
    for target, groups in SPELLINGS.items()
    for spellings, expected in groups.items()
    for spelling in spellings.split("|")
]
REFUSED = [
    (Target("Pa"), "psig", "gauge"),
    (Target("Pa"), "bar(g)", "gauge"),
    (Target("1/s"), "dB/s", "logarithmic"),
    (Target("1/s"), "1/decade", "logarithmic"),
    (Target("m"), "a.u.", "no fixed size"),
    (Target("rad/s"), "Hz", "2π"),
    (Target("1/s"), "rev/min", "2π"),
    (Target("m^3/s"), "blips", "blips"),
]
SOURCE = """
import acausal as ac

class Probe(ac.Component):
    p = ac.Parameter({0!r}, default=1, difference={1})
    curve = ac.Parameter({0!r}, default=1, difference={1})
    u = ac.Input({0!r}, default=1, difference={1})
    x = ac.Variable({0!r}, start=1, difference={1})
    y = ac.Variable({0!r}, difference={1})
    z = ac.Variable({0!r}, difference={1})

    def equations(self):
        yield ac.der(self.x) == 0
        yield self.y == self.p
        yield self.z == self.curve(ac.time)
"""


@functools.cache
def probe_class(target):
    namespace = {}
    exec(SOURCE.format(*target), namespace)
    return namespace["Probe"]


@functools.cache
def probe(target):
    return ac.compile(probe_class(target)())


def final(target, name, **options):
    return ac.simulate(probe(target), 1, times=2, **options).final[name]


def declared(target, **keywords):
    return ac.Parameter(target.unit, difference=target.is_difference, **keywords)


def written(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def log(header, cell="5"):
    return written("log.csv", f"time (s);{header}\n0;{cell}\n1;{cell}\n")


def driven(target, table):
    return final(target, "u", inputs={"u": table})


def measured(target, experiment):
    """The model gives 1, so the residual shows what the measurement was taken for."""
    check = ac.validate(probe(target), [experiment])
    return 1 + check.residuals["y"][0]


def by_flag(target, name, *flags):
    written("probe.py", SOURCE.format(*target) + "\nmodel = Probe()\n")
    assert main(["run", "probe.py", "--stop", "1", *flags, "--out", "run.npz"]) == 0
    return ac.read("run.npz")[name][-1]


def by_toml(target, unit):
    config = ac.read_config(written("run.toml", f'[parameters]\np = "5 {unit}"\n'))
    return final(target, "y", parameters=config["parameters"])


def uncertain(target, distribution):
    spread = ac.propagate(probe(target), 1, {"p": distribution}, outputs=["y"], times=2)
    return spread.mean["y"][-1]


def fit_bound(target, unit):
    """The data ask for less than the lower bound."""
    record = ac.Experiment([0, 1], measured={"y": [0, 0]}, sigma=1)
    return ac.fit(probe(target), [record], {"p": (f"6 {unit}", f"5 {unit}", None)}).parameters["p"]


ROUTES = {
    "default": lambda t, u: declared(t, default=f"5 {u}").default,
    "limit": lambda t, u: declared(t, max=f"5 {u}").max,
    "start": lambda t, u: ac.Variable(t.unit, start=f"5 {u}", difference=t.is_difference).start,
    "parameters": lambda t, u: final(t, "y", parameters={"p": f"5 {u}"}),
    "inputs": lambda t, u: final(t, "u", inputs={"u": f"5 {u}"}),
    "initial": lambda t, u: final(t, "x", initial={"x": f"5 {u}"}),
    "named initial": lambda t, u: final(t, "x", parameters={"initial(x)": f"5 {u}"}),
    "table values": lambda t, u: final(
        t, "z", parameters={"curve": ac.Table([0, 1], [f"5 {u}", f"5 {u}"])}
    ),
    "table units": lambda t, u: driven(t, ac.Table([0, 1], [5, 5], units=("s", u))),
    "header": lambda t, u: driven(t, ac.Table.read(log(f"Value ({u})"))),
    "square brackets": lambda t, u: driven(t, ac.Table.read(log(f"Value [{u}]"))),
    "file units": lambda t, u: driven(t, ac.Table.read(log("Value"), units={"Value": u})),
    "samples": lambda t, u: measured(
        t, ac.Experiment([0, 1], measured={"y": [5, 5]}, units={"y": u})
    ),
    "measured column": lambda t, u: measured(
        t, ac.Experiment.read(log(f"Value ({u})"), measured={"y": f"Value ({u})"})
    ),
    "toml": by_toml,
    "sweep": lambda t, u: ac.sweep(probe(t), 1, {"p": [f"5 {u}"]}, times=2)["y"][0, -1],
    "distribution": lambda t, u: uncertain(t, ac.Uniform(f"4.999999 {u}", f"5.000001 {u}")),
    "target": lambda t, u: ac.trim(probe(t), targets={"y": f"5 {u}"}, free=["p"])["p"],
    "guess": lambda t, u: ac.steady_state(probe(t), guess={"x": f"5 {u}"})["x"],
    "fit bound": fit_bound,
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.filterwarnings("ignore::acausal.ModelWarning")  # of the fit that ends at its bound
@pytest.mark.parametrize(("target", "spelling", "expected"), CASES)
def test_every_route_gives_the_same_value(target, spelling, expected):
    found = {name: route(target, spelling) for name, route in ROUTES.items()}
    assert found == pytest.approx(dict.fromkeys(ROUTES, expected), rel=1e-6, abs=0)


@pytest.mark.parametrize(("target", "spelling", "cause"), REFUSED)
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_refuses_the_same(route, target, spelling, cause):
    with pytest.raises(ac.AcausalError, match=cause):
        ROUTES[route](target, spelling)


@pytest.mark.parametrize("target", SPELLINGS, ids=str)
def test_flags_take_the_same_spellings(target):
    spellings, expected = next(iter(SPELLINGS[target].items()))
    text = "5 " + spellings.split("|")[0]
    assert by_flag(target, "y", "--set", f"p={text}", "--initial", f"x={text}") == pytest.approx(
        expected
    )
    assert ac.read("run.npz")["x"][0] == pytest.approx(expected)


@pytest.mark.parametrize(("target", "spelling", "expected"), CASES)
def test_a_quantity_is_the_same_value_or_asks_what_is_meant(target, spelling, expected):
    try:
        constant = ac.quantity(f"5 {spelling}")
    except ac.ModelError as error:
        assert "may be an angle" in str(error)
        assert "turn" in spelling or "min" in spelling
    else:
        assert final(target, "u", inputs={"u": constant}) == pytest.approx(expected)


@pytest.mark.parametrize(("target", "spelling", "expected"), CASES)
def test_an_axis_takes_the_spelling_of_its_arguments(target, spelling, expected):
    table = ac.Table([f"0 {spelling}", f"10 {spelling}"], [0, 1])
    assert table(f"5 {spelling}") == pytest.approx(0.5)
    assert table([f"2 {spelling}"]) == pytest.approx(np.array([0.2]))
    assert ac.Table([0, 10], [0, 1], units=(spelling, None)).axes[0] == pytest.approx(table.axes[0])
