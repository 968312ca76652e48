"""Diodes and bipolar transistors, with the laws of the Modelica Standard Library 4.0.

The pieces of each law join with equal slopes, so they need no events.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components.electrical.interfaces import (
    NOMINAL_TEMPERATURE,
    OnePort,
    Pin,
    Semiconductor,
)

import acausal as ac

_K_OVER_Q = ac.quantity(f"{1.380649e-23 / 1.602176634e-19!r} V/K")  # exact in the SI
_OWN_RESISTOR = "It has no series resistance; put a Resistor in series."


def _limit_exp(x: Any, limit: Any, lowest: Any = None) -> Any:
    """Return exp(x), continued by its tangent above `limit` so that it cannot overflow."""
    capped = ac.minimum(x if lowest is None else ac.maximum(x, lowest), limit)
    return ac.exp(capped) * (1 + (x - capped))


def _compute_depletion(v: Any, Phi: Any, M: Any) -> Any:
    """Return a junction's capacitance relative to v = 0, continued by its tangent above v = 0."""
    reverse = ac.minimum(v / Phi, 0)
    return (1 - reverse) ** -M + M * (v / Phi - reverse)


def _compute_depletion_energy(v: Any, Phi: Any, M: Any) -> Any:
    """Return the energy in the depletion layer, per farad of capacitance at v = 0."""
    forward, width = ac.maximum(v / Phi, 0), 1 - ac.minimum(v / Phi, 0)
    below = (1 - width ** (1 - M)) / (1 - M) - (1 - width ** (2 - M)) / (2 - M)
    return Phi**2 * (below + forward**2 / 2 + M * forward**3 / 3)


def _choose_max_exponent(usual: float, Ids: Any) -> Any:
    """Return the default of `Maxexp`, which grows as `Ids` falls below 1 µA.

    A fixed limit of 15 would end the exponential of a silicon diode with Ids = 10 fA at 33 nA.
    """
    return usual - 2 * ac.log(ac.clip(Ids / ac.quantity("1e-6 A"), 1e-40, 1))


class _Diode(Semiconductor, OnePort):
    """Base of junction diodes. A subclass declares `Vt` and `Maxexp`."""

    _hints: ClassVar = {  # for the names of SPICE's parameters
        "RS": f"{_OWN_RESISTOR} Its R is in parallel.",
        "IS": "The saturation current is Ids.",
        "TT": "The transit time is Tau.",
        "VJ": "The built-in voltage is Phi.",
        **dict.fromkeys(["CJO", "CJ0"], "The depletion capacitance is Cj."),
        **dict.fromkeys(["BV", "IBV"], "Breakdown is in ZDiode, as Bv and Ibv."),
    }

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
    v_rate = ac.Variable("V/s", shape=1, doc="time derivative of v_charged")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        T = self._get_temperature(self.TNOM)
        Vt = self._get_nominal_voltage()
        theta, emission = T / self.TNOM, Vt / (_K_OVER_Q * self.TNOM)
        u = Vt * theta
        saturation = self.Ids * theta ** (self.XTI / emission) * ac.exp((theta - 1) * self.EG / u)
        forward = saturation * (_limit_exp(self.v / u, self.Maxexp) - 1)
        slope = saturation / u * ac.exp(ac.minimum(self.v / u, self.Maxexp))
        conducted = forward - self._compute_breakdown(T, u) + self.v / self.R
        dv_dt = yield from self._differentiate(0, self.v, (self.Tau > 0) | (self.Cj > 0))
        yield self.i == conducted + self.i_diffusion + self.i_depletion
        yield self.i_diffusion == self.Tau * slope * dv_dt
        yield self.i_depletion == self.Cj * _compute_depletion(self.v, self.Phi, self.M) * dv_dt
        yield self.loss_power == self.v * conducted
        yield ac.stores(self.Cj * _compute_depletion_energy(self.v, self.Phi, self.M))
        yield ac.stores(rate=self.v * self.i_diffusion)  # it has no closed form if T varies
        yield ac.require(
            (Vt > 0) & (self.R > 0) & (self.Phi > 0) & (self.TNOM > 0),
            "Vt or N, R, Phi and TNOM must be above 0; R is in parallel, so make it large",
        )
        yield ac.require(
            (self.Tau < 1e-30) | (self.Cj > 0),
            "with Tau alone its voltage jumps as the charge runs out; give Cj too",
            level="warning",
        )

    def _get_nominal_voltage(self) -> Any:
        return self.Vt

    def _compute_breakdown(self, T: Any, u: Any) -> Any:
        return 0


class Diode(_Diode):
    """A junction diode with Shockley's law. `p` is the anode.

        i = Is·(exp(v/u) − 1) + v/R + C·dv/dt
        C = Tau·Is·exp(v/u)/u + Cj·(1 − v/Phi)^−M

    By default, u = Vt and Is = Ids at any temperature. If you give `use_temperature_dependency` or
    any of `N`, `EG`, `XTI`, `TNOM` and `T_ref`, it takes no `Vt`. It then follows the temperature T
    of its heat port, which is `T_ref` while that is unconnected:

        u = N·k·T/q,   θ = T/TNOM
        Is = Ids·θ^(XTI/N)·exp((θ − 1)·EG/u)

    The exponential continues as its tangent above `Maxexp`, and the last term of C does so above
    v = 0. The default of `Maxexp` is 15, plus 2·ln(1 µA/Ids) if `Ids` is below 1 µA.

    By default it stores no charge; `Tau` and `Cj` give it reverse recovery. It has no series
    resistance and no breakdown. This is SPICE's diode with FC = 0.
    """

    N = ac.Parameter("1", default=1, min=0, doc="emission coefficient")
    Vt = ac.Parameter("V", default=0.04, min=0, doc="rise of v for a factor e, at any temperature")
    Maxexp = ac.Parameter(
        "1",
        default=_choose_max_exponent(15, _Diode.Ids),
        min=0,
        doc="exponent above which the curve is straight",
    )
    _thermal_only = ("N", "EG", "XTI", "TNOM")
    _fixed_only = ("Vt",)

    def _get_nominal_voltage(self) -> Any:
        return self.N * _K_OVER_Q * self.TNOM if self.use_temperature_dependency else self.Vt


class ZDiode(_Diode):
    """A Zener diode: a `Diode` that also conducts backwards, near v = −Bv. `p` is the anode.

        i = (the current of a Diode) − Ibv·exp(−(v + B)/(Nbv·u))
        B = Bv·(1 + alpha_Bv·(T − TNOM)),   u = Vt·T/TNOM

    T is TNOM, or with `use_temperature_dependency` the heat port's temperature. Any of `alpha_Bv`,
    `EG`, `XTI`, `TNOM` and `T_ref` turns that on. Both exponentials continue as their tangents
    above `Maxexp`. Its default is 30, plus 2·ln(1 µA/Ids) if `Ids` is below 1 µA. There is no
    series resistance. Bv must be many times Nbv·Vt, or a current remains at v = 0.
    """

    Vt = ac.Parameter("V", default=0.04, min=0, doc="rise of v for a factor e, at TNOM")
    Maxexp = ac.Parameter(
        "1",
        default=_choose_max_exponent(30, _Diode.Ids),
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
        rise = self._get_temperature(self.TNOM) - self.TNOM
        yield from self._compute_warming("alpha_Bv", "Bv", rise)

    def _compute_breakdown(self, T: Any, u: Any) -> Any:
        knee = self.Bv * (1 + self.alpha_Bv * (T - self.TNOM))
        return self.Ibv * _limit_exp(-(self.v + knee) / (self.Nbv * u), self.Maxexp)


class _BipolarTransistor(Semiconductor):
    _polarity: int
    _thermal_only = ("EG", "XTI", "XTB", "Tnom")
    _fixed_only = ("Vt",)
    _hints: ClassVar = {  # for the names of SPICE's parameters
        **dict.fromkeys(["IC", "UIC"], 'Give initial={"vcs": ...} instead.'),
        **dict.fromkeys(["RB", "RC", "RE"], _OWN_RESISTOR),
        **dict.fromkeys(["VAF", "VA"], "Give its reciprocal, 1/VAF, as Vak."),
        **dict.fromkeys(["TF", "TR"], "The transit times are Tauf and Taur."),
        **dict.fromkeys(["VJE", "VJC"], "The built-in voltages are Phie and Phic."),
        **dict.fromkeys(["MJE", "MJC"], "The grading exponents are Me and Mc."),
        "CJS": "The capacitance to the substrate is Ccs.",
    }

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
    v_rate = ac.Variable("V/s", shape=3, doc="time derivative of v_charged")
    i_diffusion = ac.Variable("A", shape=2, doc="from B to E and to C, into the charge in transit")
    i_depletion = ac.Variable("A", shape=2, doc="from B to E and to C, into the depletion layers")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.vbe == self.B.v - self.E.v
        yield self.vbc == self.B.v - self.C.v
        yield self.vcs == self.C.v - self.S.v
        dv_dt = yield from self._differentiate(2, self.vcs, self.Ccs > 0)
        yield self.S.i == -self.Ccs * dv_dt
        yield self.B.i + self.C.i + self.E.i + self.S.i == 0
        yield ac.stores(self.Ccs * self.vcs**2 / 2)
        yield from self._conduct(self._polarity)
        for name in ("Bf", "Br", "Phie", "Phic", "NF", "NR", "Vt", "Tnom"):
            yield ac.require(getattr(self, name) > 0, f"{name} must be above 0")

    def _conduct(self, sign: int) -> Iterator[Any]:
        """Yield the Ebers-Moll equations in transport form. `sign` is 1 for NPN and −1 for PNP."""
        a, b = sign * self.vbe, sign * self.vbc
        theta = self._get_temperature(self.Tnom) / self.Tnom
        forward, slope_f = self._compute_junction(a, self.NF, self.Gbe, theta)
        reverse, slope_r = self._compute_junction(b, self.NR, self.Gbc, theta)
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
        """Yield the currents that charge junction `k`, and the energy that it stores."""
        dv_dt = yield from self._differentiate(k, v, (Tau > 0) | (Cj > 0))
        yield self.i_diffusion[k] == Tau * slope * dv_dt
        yield self.i_depletion[k] == Cj * _compute_depletion(self._polarity * v, Phi, M) * dv_dt
        yield ac.stores(Cj * _compute_depletion_energy(self._polarity * v, Phi, M))
        yield ac.stores(rate=v * self.i_diffusion[k])  # this energy has no closed form if T varies

    def _compute_junction(self, v: Any, emission: Any, leakage: Any, theta: Any) -> tuple[Any, Any]:
        """Return the current of one junction, and the slope of its exponential."""
        u = _K_OVER_Q * self.Tnom * theta if self.use_temperature_dependency else self.Vt
        # With this term in the exponent, the tangent starts at the same current at any temperature.
        warming = self.XTI * ac.log(theta) + (theta - 1) * self.EG / u
        x = v / (emission * u) + warming
        current = self.Is * (_limit_exp(x, self.EMax, self.EMin) - ac.exp(warming)) + leakage * v
        limited = ac.minimum(ac.maximum(x, self.EMin), self.EMax)
        return current, self.Is * ac.exp(limited) / (emission * u)


class NPN(_BipolarTransistor):
    """An NPN bipolar transistor with the Ebers-Moll law, the Early effect and stored charge.

        jF = Is·(exp(vbe/(NF·u)) − 1) + Gbe·vbe
        jR = Is·(exp(vbc/(NR·u)) − 1) + Gbc·vbc
        from C to E:  (jF − jR)·(1 − Vak·vbc)
        from B to E:  jF/Bf + (Tauf·djF/dvbe + Cje·(1 − vbe/Phie)^−Me)·d(vbe)/dt
        from B to C:  jR/Br + (Taur·djR/dvbc + Cjc·(1 − vbc/Phic)^−Mc)·d(vbc)/dt
        from C to S:  Ccs·d(vcs)/dt

    By default, u = Vt. If you give `use_temperature_dependency` or any of `EG`, `XTI`, `XTB`,
    `Tnom` and `T_ref`, it takes no `Vt` and follows the heat port's temperature T = θ·Tnom. Then
    u = k·T/q, Is grows by θ^XTI·exp((θ − 1)·EG/u), and Bf and Br grow by θ^XTB.

    The depletion capacitances continue as their tangents under forward bias, as in SPICE with
    FC = 0. There are no series resistances, no loss of gain at high or low currents, and no
    breakdown.
    """

    _polarity = 1


class PNP(_BipolarTransistor):
    """A PNP bipolar transistor. It has the law of `NPN`, with every voltage and current reversed.

    Its parameters are positive too. While it amplifies, `vbe`, `B.i` and `C.i` are negative.
    """

    _polarity = -1
