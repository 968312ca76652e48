"""Diodes and bipolar transistors, with the laws of the Modelica Standard Library 4.0."""

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._shared.thermal import temperature_factor
from acausal.components.electrical.interfaces import (
    NOMINAL_TEMPERATURE,
    OnePort,
    Pin,
    Semiconductor,
)

import acausal as ac

_K_OVER_Q = ac.quantity(f"{1.380649e-23 / 1.602176634e-19!r} V/K")  # exact in the SI
_OWN_RESISTOR = "It has no series resistance; put a Resistor in series."
DIODE = {
    "RS": f"{_OWN_RESISTOR} Its R is in parallel.",
    "IS": "The saturation current is Ids.",
    "TT": "The transit time is Tau.",
    "VJ": "The built-in voltage is Phi.",
    **dict.fromkeys(["CJO", "CJ0"], "The depletion capacitance is Cj."),
    **dict.fromkeys(["BV", "IBV"], "Breakdown is in ZDiode, as Bv and Ibv."),
}
BIPOLAR = {
    **dict.fromkeys(["IC", "UIC"], 'Give initial={"vcs": ...} instead.'),
    **dict.fromkeys(["RB", "RC", "RE"], _OWN_RESISTOR),
    **dict.fromkeys(["VAF", "VA"], "Give its reciprocal, 1/VAF, as Vak."),
    **dict.fromkeys(["TF", "TR"], "The transit times are Tauf and Taur."),
    **dict.fromkeys(["VJE", "VJC"], "The built-in voltages are Phie and Phic."),
    **dict.fromkeys(["MJE", "MJC"], "The grading exponents are Me and Mc."),
    "CJS": "The capacitance to the substrate is Ccs.",
}


def _exp(x: Any, limit: Any, lowest: Any = None) -> Any:
    """exp(x), continued by its tangent above `limit` so that it cannot overflow."""
    capped = ac.minimum(x if lowest is None else ac.maximum(x, lowest), limit)
    return ac.exp(capped) * (1 + (x - capped))


def _depletion(v: Any, Phi: Any, M: Any) -> Any:
    """A junction's capacitance over that at v = 0, continued by its tangent above v = 0."""
    reverse = ac.minimum(v / Phi, 0)
    return (1 - reverse) ** -M + M * (v / Phi - reverse)


def _depletion_energy(v: Any, Phi: Any, M: Any) -> Any:
    """The integral of v·_depletion(v) from 0."""
    forward, width = ac.maximum(v / Phi, 0), 1 - ac.minimum(v / Phi, 0)
    below = (1 - width ** (1 - M)) / (1 - M) - (1 - width ** (2 - M)) / (2 - M)
    return Phi**2 * (below + forward**2 / 2 + M * forward**3 / 3)


def _largest_exponent(usual: float, Ids: Any) -> Any:
    """A fixed 15 would end the exponential of a silicon diode, Ids = 10 fA, at 33 nA."""
    return usual - 2 * ac.log(ac.clip(Ids / ac.quantity("1e-6 A"), 1e-40, 1))


class _Diode(Semiconductor, OnePort):
    _hints: ClassVar = DIODE

    Ids = ac.Parameter("A", default=1e-6, min=0, doc="saturation current at TNOM")
    R = ac.Parameter("ohm", default=1e8, min=0, doc="parallel resistance")
    TNOM = ac.Parameter(
        "K", default=NOMINAL_TEMPERATURE, min=0, doc="temperature at which the parameters hold"
    )
    T_ref = ac.Parameter(
        "K", default=TNOM, min=0, doc="temperature while the heat port is unconnected"
    )
    EG = ac.Parameter("V", default=1.11, min=0, doc="band gap over the elementary charge")
    XTI = ac.Parameter("1", default=3, doc="temperature exponent of the saturation current")
    Tau = ac.Parameter("s", default=0, min=0, doc="transit time; give Cj with it")
    Cj = ac.Parameter("F", default=0, min=0, doc="depletion capacitance at v = 0")
    Phi = ac.Parameter("V", default=1, min=0, doc="built-in voltage")
    M = ac.Parameter("1", default=0.5, min=0, max=0.9, doc="grading exponent")
    v = ac.Variable("V", start=0, doc="voltage from the anode p to the cathode n")
    i_diffusion = ac.Variable("A", doc="current into the charge in transit")
    i_depletion = ac.Variable("A", doc="current into the depletion layer")
    v_charged = ac.Variable("V", shape=1, start=0, doc="v where charge is stored, or else 0")
    v_rate = ac.Variable("V/s", shape=1, doc="rate of v_charged")
    Vt: Any
    Maxexp: Any

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        T = self._temperature(self.TNOM)
        Vt = self._nominal_voltage()
        theta, emission = T / self.TNOM, Vt / (_K_OVER_Q * self.TNOM)
        u = Vt * theta
        saturation = self.Ids * theta ** (self.XTI / emission) * ac.exp((theta - 1) * self.EG / u)
        forward = saturation * (_exp(self.v / u, self.Maxexp) - 1)
        slope = saturation / u * ac.exp(ac.minimum(self.v / u, self.Maxexp))
        conducted = forward - self._breakdown(T, u) + self.v / self.R
        change = yield from self._rate(0, self.v, (self.Tau > 0) | (self.Cj > 0))
        yield self.i == conducted + self.i_diffusion + self.i_depletion
        yield self.i_diffusion == self.Tau * slope * change
        yield self.i_depletion == self.Cj * _depletion(self.v, self.Phi, self.M) * change
        yield self.loss_power == self.v * conducted
        yield ac.stores(self.Cj * _depletion_energy(self.v, self.Phi, self.M))
        yield ac.stores(rate=self.v * self.i_diffusion)  # no closed form while T changes
        yield ac.require(
            (Vt > 0) & (self.R > 0) & (self.Phi > 0) & (self.TNOM > 0),
            "Vt or N, R, Phi and TNOM must be above 0; R is in parallel, so make it large",
        )
        yield ac.require(
            (self.Tau < 1e-30) | (self.Cj > 0),
            "with Tau alone its voltage jumps as the charge runs out; give Cj too",
            level="warning",
        )

    def _nominal_voltage(self) -> Any:
        return self.Vt

    def _breakdown(self, T: Any, u: Any) -> Any:
        return 0


class Diode(_Diode):
    """Shockley's diode. `p` is the anode.

        i = Is·(exp(v/u) − 1) + v/R + C·v′
        C = Tau·Is·exp(v/u)/u + Cj·(1 − v/Phi)^−M

    By default u = Vt and Is = Ids at any temperature. With `use_temperature_dependency`, or any of
    `N`, `EG`, `XTI`, `TNOM` and `T_ref`, it takes no `Vt` and follows the temperature T of its heat
    port, which is `T_ref` while that is unconnected:

        u = N·k·T/q,   θ = T/TNOM
        Is = Ids·θ^(XTI/N)·exp((θ − 1)·EG/u)

    The exponential goes on as its tangent above `Maxexp`, and so does the last term of C above
    v = 0. `Maxexp` is 15, plus 2·ln(1 µA/Ids) for a smaller `Ids`, unless it is given.

    By default it stores no charge; `Tau` and `Cj` give it reverse recovery. It has no series
    resistance and no breakdown. This is SPICE's diode with FC = 0.
    """

    N = ac.Parameter("1", default=1, min=0, doc="emission coefficient")
    Vt = ac.Parameter("V", default=0.04, min=0, doc="rise of v for a factor e, at any temperature")
    Maxexp = ac.Parameter(
        "1",
        default=_largest_exponent(15, _Diode.Ids),
        min=0,
        doc="exponent above which the curve is straight",
    )
    _thermal_only = ("N", "EG", "XTI", "TNOM")
    _fixed_only = ("Vt",)

    def _nominal_voltage(self) -> Any:
        return self.N * _K_OVER_Q * self.TNOM if self.use_temperature_dependency else self.Vt


class ZDiode(_Diode):
    """A Zener diode: a `Diode` that also conducts backwards, near v = −Bv. `p` is the anode.

        i = (the current of a Diode) − Ibv·exp(−(v + B)/(Nbv·u))
        B = Bv·(1 + alpha_Bv·(T − TNOM)),   u = Vt·T/TNOM

    T is TNOM, or with `use_temperature_dependency` the heat port's temperature. Any of `alpha_Bv`,
    `EG`, `XTI`, `TNOM` and `T_ref` turns that on. Both exponentials go on as their tangents above
    `Maxexp`, by default 30, plus 2·ln(1 µA/Ids) for a smaller `Ids`. It has no series resistance.
    Bv must be many times Nbv·Vt, or a current remains at v = 0.
    """

    Vt = ac.Parameter("V", default=0.04, min=0, doc="rise of v for a factor e, at TNOM")
    Maxexp = ac.Parameter(
        "1",
        default=_largest_exponent(30, _Diode.Ids),
        min=0,
        doc="exponent above which the curve is straight",
    )
    Bv = ac.Parameter("V", default=5.1, min=0, doc="breakdown voltage at TNOM")
    Ibv = ac.Parameter("A", default=0.7, min=0, doc="reverse current at the breakdown voltage")
    Nbv = ac.Parameter("1", default=0.74, min=0, doc="factor on Vt in breakdown")
    alpha_Bv = ac.Parameter("1/K", default=0, doc="temperature coefficient of Bv")
    _thermal_only = ("alpha_Bv", "EG", "XTI", "TNOM")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.require(self.Nbv > 0, "Nbv must be above 0")
        rise = self._temperature(self.TNOM) - self.TNOM
        yield from temperature_factor(self.alpha_Bv, rise, "alpha_Bv", "Bv")

    def _breakdown(self, T: Any, u: Any) -> Any:
        knee = self.Bv * (1 + self.alpha_Bv * (T - self.TNOM))
        return self.Ibv * _exp(-(self.v + knee) / (self.Nbv * u), self.Maxexp)


class _Bipolar(Semiconductor):
    _polarity: int
    _thermal_only = ("EG", "XTI", "XTB", "Tnom")
    _fixed_only = ("Vt",)
    _hints: ClassVar = BIPOLAR

    C = Pin(doc="collector")
    B = Pin(doc="base")
    E = Pin(doc="emitter")
    S = Pin(unconnected={"v": 0}, doc="substrate; grounded while unconnected")
    Bf = ac.Parameter("1", default=50, min=0, doc="forward current gain at Tnom")
    Br = ac.Parameter("1", default=0.1, min=0, doc="reverse current gain at Tnom")
    Is = ac.Parameter("A", default=1e-16, min=0, doc="saturation current at Tnom")
    Vak = ac.Parameter("1/V", default=0.02, min=0, doc="reciprocal of the Early voltage")
    Tauf = ac.Parameter("s", default=0.12e-9, min=0, doc="forward transit time")
    Taur = ac.Parameter("s", default=5e-9, min=0, doc="reverse transit time")
    Ccs = ac.Parameter("F", default=1e-12, min=0, doc="capacitance from collector to substrate")
    Cje = ac.Parameter("F", default=0.4e-12, min=0, doc="base-emitter capacitance without bias")
    Cjc = ac.Parameter("F", default=0.5e-12, min=0, doc="base-collector capacitance without bias")
    Phie = ac.Parameter("V", default=0.8, min=0, doc="base-emitter built-in voltage")
    Me = ac.Parameter("1", default=0.4, min=0, max=0.9, doc="base-emitter grading exponent")
    Phic = ac.Parameter("V", default=0.8, min=0, doc="base-collector built-in voltage")
    Mc = ac.Parameter("1", default=0.333, min=0, max=0.9, doc="base-collector grading exponent")
    Gbc = ac.Parameter("S", default=1e-15, min=0, doc="leakage of the base-collector diode")
    Gbe = ac.Parameter("S", default=1e-15, min=0, doc="leakage of the base-emitter diode")
    NF = ac.Parameter("1", default=1, min=0, doc="forward emission coefficient")
    NR = ac.Parameter("1", default=1, min=0, doc="reverse emission coefficient")
    EMin = ac.Parameter("1", default=-100, max=0, doc="a diode is straight below Is·exp(EMin)")
    EMax = ac.Parameter("1", default=40, min=0, doc="a diode is straight above Is·exp(EMax)")
    Tnom = ac.Parameter(
        "K", default=NOMINAL_TEMPERATURE, min=0, doc="temperature at which the parameters hold"
    )
    T_ref = ac.Parameter(
        "K", default=Tnom, min=0, doc="temperature while the heat port is unconnected"
    )
    Vt = ac.Parameter("V", default=0.02585, min=0, doc="thermal voltage, at any temperature")
    EG = ac.Parameter("V", default=1.11, min=0, doc="band gap over the elementary charge")
    XTI = ac.Parameter("1", default=3, doc="temperature exponent of Is")
    XTB = ac.Parameter("1", default=0, doc="temperature exponent of Bf and Br")
    vbe = ac.Variable("V", start=0, doc="voltage from base to emitter")
    vbc = ac.Variable("V", start=0, doc="voltage from base to collector")
    vcs = ac.Variable("V", start=0, doc="voltage from collector to substrate")
    v_charged = ac.Variable(
        "V", shape=3, start=0, doc="vbe, vbc, vcs where charge is stored, or else 0"
    )
    v_rate = ac.Variable("V/s", shape=3, doc="rate of v_charged")
    i_diffusion = ac.Variable("A", shape=2, doc="from B to E and to C, into the charge in transit")
    i_depletion = ac.Variable("A", shape=2, doc="from B to E and to C, into the depletion layers")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.vbe == self.B.v - self.E.v
        yield self.vbc == self.B.v - self.C.v
        yield self.vcs == self.C.v - self.S.v
        change = yield from self._rate(2, self.vcs, self.Ccs > 0)
        yield self.S.i == -self.Ccs * change
        yield self.B.i + self.C.i + self.E.i + self.S.i == 0
        yield ac.stores(self.Ccs * self.vcs**2 / 2)
        yield from self._transport(self._polarity)
        for name in ("Bf", "Br", "Phie", "Phic", "NF", "NR", "Vt", "Tnom"):
            yield ac.require(getattr(self, name) > 0, f"{name} must be above 0")

    def _transport(self, sign: int) -> Iterator[Any]:
        """The transport form of Ebers and Moll's model, mirrored into an NPN by `sign`."""
        a, b = sign * self.vbe, sign * self.vbc
        theta = self._temperature(self.Tnom) / self.Tnom
        forward, slope_f = self._diode(a, self.NF, self.Gbe, theta)
        reverse, slope_r = self._diode(b, self.NR, self.Gbc, theta)
        base_e = forward / (self.Bf * theta**self.XTB)
        base_c = reverse / (self.Br * theta**self.XTB)
        through = (forward - reverse) * (1 - self.Vak * b)
        charging_e, charging_c = self.i_diffusion + self.i_depletion
        yield self.B.i == sign * (base_e + base_c) + charging_e + charging_c
        yield self.E.i == -sign * (base_e + through) - charging_e
        yield self.loss_power == a * base_e + b * base_c + (a - b) * through
        yield from self._charge(0, self.vbe, self.Tauf, slope_f, self.Cje, self.Phie, self.Me)
        yield from self._charge(1, self.vbc, self.Taur, slope_r, self.Cjc, self.Phic, self.Mc)

    def _charge(
        self, k: int, v: Any, Tau: Any, slope: Any, Cj: Any, Phi: Any, M: Any
    ) -> Iterator[Any]:
        change = yield from self._rate(k, v, (Tau > 0) | (Cj > 0))
        yield self.i_diffusion[k] == Tau * slope * change
        yield self.i_depletion[k] == Cj * _depletion(self._polarity * v, Phi, M) * change
        yield ac.stores(Cj * _depletion_energy(self._polarity * v, Phi, M))
        yield ac.stores(rate=v * self.i_diffusion[k])  # no closed form while T changes

    def _diode(self, v: Any, emission: Any, leakage: Any, theta: Any) -> tuple[Any, Any]:
        """Its current, and the slope of the exponential."""
        u = _K_OVER_Q * self.Tnom * theta if self.use_temperature_dependency else self.Vt
        # Inside the exponent, the temperature leaves the tangent's start at the same current.
        warming = self.XTI * ac.log(theta) + (theta - 1) * self.EG / u
        x = v / (emission * u) + warming
        current = self.Is * (_exp(x, self.EMax, self.EMin) - ac.exp(warming)) + leakage * v
        return current, self.Is * ac.exp(ac.minimum(ac.maximum(x, self.EMin), self.EMax)) / (
            emission * u
        )


class NPN(_Bipolar):
    """An NPN transistor after Ebers and Moll, with the Early effect and stored charge.

        jF = Is·(exp(vbe/(NF·u)) − 1) + Gbe·vbe
        jR = Is·(exp(vbc/(NR·u)) − 1) + Gbc·vbc
        from C to E:  (jF − jR)·(1 − Vak·vbc)
        from B to E:  jF/Bf + (Tauf·djF/dvbe + Cje·(1 − vbe/Phie)^−Me)·vbe′
        from B to C:  jR/Br + (Taur·djR/dvbc + Cjc·(1 − vbc/Phic)^−Mc)·vbc′
        from C to S:  Ccs·vcs′

    By default u = Vt. With `use_temperature_dependency`, or any of `EG`, `XTI`, `XTB`, `Tnom` and
    `T_ref`, it takes no `Vt` and follows the heat port's temperature T = θ·Tnom: u = k·T/q, Is
    grows by θ^XTI·exp((θ − 1)·EG/u), and Bf and Br by θ^XTB.

    The depletion capacitances go on as their tangents under forward bias, as in SPICE with FC = 0.
    It has no series resistances, no loss of gain at high or low currents, and no breakdown.
    """

    _polarity = 1


class PNP(_Bipolar):
    """A PNP transistor: the law of `NPN`, with every voltage and current reversed.

    Its parameters are positive too. While it amplifies, `vbe`, `B.i` and `C.i` are negative.
    """

    _polarity = -1
