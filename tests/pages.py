"""Reads a saved page without a browser, and makes the models that both kinds of page test use."""

import base64
import json
import warnings
from html.parser import HTMLParser

import numpy as np
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import dae, system

import acausal as ac

ODD = "</script><!--<script><b>x</b>&lt;%{y}$a$'\"Ω😀"


class SavedPage(HTMLParser):
    """`text` and `rows` are by the id of each section; "" is what lies outside them."""

    def __init__(self, file):
        super().__init__()
        self.text, self.rows, self.tags, self.data = {"": ""}, {}, [], []
        self._section, self._raw, self._cell = "", None, False
        self.feed(file.read_bytes().decode("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "section":
            self._section = attributes["id"]
            self.text[self._section], self.rows[self._section] = "", []
        elif tag in ("script", "style"):
            self._raw = attributes.get("type", "code")
        elif tag == "tr":
            self.rows[self._section].append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
            self._cell = True

    def handle_endtag(self, tag):
        self._raw, self._cell = None, False
        self._section = "" if tag == "section" else self._section

    def handle_data(self, text):
        if self._raw == "application/json":
            self.data.append(json.loads(text))
        elif self._raw is None:
            self.text[self._section] += text
            if self._cell:
                self.rows[self._section][-1][-1] += text

    def row(self, section, first):
        """By the titles of the table that it is in."""
        titles = self.rows[section][0]
        found = next(row for row in self.rows[section] if row[0] == first)
        return dict(zip(titles, found, strict=True))

    @property
    def variables(self):
        (explorer,) = [each for each in self.data if isinstance(each, dict)]
        return {each["name"]: each for each in explorer["variables"]}

    def curve(self, name):
        entry = self.variables[name]
        arrays = [np.frombuffer(base64.b64decode(self.data[-1][entry[k]]), "<f8") for k in "ty"]
        return [np.broadcast_to(each, entry["count"]) for each in arrays]


def saved(subject, folder, *names):
    subject.save(folder / "page.html", *names)
    return SavedPage(folder / "page.html")


def odd_run():
    """Every text that a user can choose is `ODD`."""

    def equations(self):
        yield ac.der(self.x) == self.rate
        yield ac.when(self.x > 0.25, ac.assign(self.count, 1))
        yield ac.require(self.x < 0.5, f"high {ODD}", level="warning")
        yield ac.when(self.x > 0.75, ac.terminate(f"end {ODD}"))

    def part(rate):
        rate = ac.Parameter(default=rate, doc=f"rate {ODD}")
        return dae(equations, x=0.0, count=ac.Discrete(), rate=rate)

    m = ac.System(ODD)
    m.part = {ODD: part(1.0), "plain": part(0.1)}
    with warnings.catch_warnings(action="ignore"):
        return ac.simulate(m, 1, times=101)


def gappy_data(folder):
    """`root` is NaN before t = 1, `inverse` is infinite at t = 1, and `rare` has three samples."""
    t = np.linspace(0, 2, 81)
    with np.errstate(all="ignore"):
        series = {"root": np.sqrt(t - 1), "inverse": 1 / (t - 1)}
    np.savez(folder / "gappy.npz", time=t, rare=np.where(t % 1 == 0, t, np.nan), **series)
    return ac.read(folder / "gappy.npz")


def heater():
    return system(
        "loss.port case.port sink.port_a",
        "sink.port_b air.port",
        loss=th.HeatSource(Q_flow=0),
        air=th.TemperatureSource(T=300),
        case=th.HeatCapacitor(C=100, initial={"T": 300}),
        sink=th.ThermalResistor(R=1),
    )


def heating(watts, seed, name="", **more):
    """Synthetic, of R = 3 K/W and C = 160 J/K, with one gap."""
    t = np.linspace(0, 2400, 121)
    kelvin = 300 + 3 * watts * (1 - np.exp(-t / 480))
    kelvin += np.random.default_rng(seed).normal(0, 0.2, len(t))
    kelvin[7] = np.nan
    return ac.Experiment(t, {"loss.Q_flow": watts}, {"case.T": kelvin}, name=name, **more)


def ladder(sections):
    m = ac.System("ladder")
    m.r = [el.Resistor(R=1) for _ in range(sections)]
    m.c = [el.Capacitor(C=1e-3) for _ in range(sections)]
    m.source, m.ground = el.VoltageSource(v=1), el.Ground()
    m.connect(m.source.n, m.ground.p, *(c.n for c in m.c))
    for before, r, c in zip([m.source.p, *(r.n for r in m.r)], m.r, m.c, strict=False):
        m.connect(before, r.p)
        m.connect(r.n, c.p)
    return m
