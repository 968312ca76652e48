"""Electrical parts for the energy balance."""

from acausal.components import electrical as el
from wiring import wired

import acausal as ac


def wave():
    return ac.sin(5 * ac.time)


def inverting(part, nodes, **more):
    return wired(
        part=(part, nodes),
        source=(el.VoltageSource(v=wave()), "a 0"),
        r1=(el.Resistor(R=1), "a sum"),
        r2=(el.Resistor(R=2), "sum out"),
        **more,
    )


def rails():
    return {"top": (el.VoltageSource(v=1), "top 0"), "low": (el.VoltageSource(v=-1.5), "low 0")}


CHARGE = {"Cje": 0.02, "Cjc": 0.03, "Ccs": 0.01, "Tauf": 0.01, "Taur": 0.02, "Is": 1e-9}
CHANNEL = {"Beta": 0.5, "Cgs": 0.02, "Cgd": 0.03, "Cds": 0.01, "Lambda": 0.05, "K2": 0.2}

SAMPLES = [
    lambda: el.Transformer(L1=1, L2=2, M=1.2),
    lambda: el.IdealTransformer(n=2),
    lambda: el.IdealTransformer(n=2, Lm1=0.3),
    lambda: el.Gyrator(G1=2, G2=2),
    lambda: el.Gyrator(G1=2, G2=1),
    lambda: el.VCV(gain=2),
    lambda: el.VCC(trans_conductance=2),
    lambda: el.CCV(trans_resistance=2),
    lambda: el.CCC(gain=2),
    lambda: inverting(el.IdealOpAmp(), "0 sum out 0"),
    lambda: inverting(el.IdealOpAmp3Pin(), "0 sum out"),
    lambda: inverting(el.IdealOpAmpLimited(), "0 sum out top low", **rails()),
    lambda: inverting(el.IdealizedOpAmpLimited(Vps=1, Vns=-1.5), "0 sum out"),
    lambda: inverting(el.IdealizedOpAmpLimited(), "0 sum out top low", **rails()),
    lambda: el.VariableResistor(R=2 + wave(), alpha=0.004),
    lambda: el.VariableConductor(G=2 + wave(), alpha=0.004),
    lambda: el.VariableCapacitor(C=0.2 + 0.1 * wave()),
    lambda: el.VariableInductor(L=0.2 + 0.1 * wave()),
    lambda: el.SaturatingResistor(R=1, Isat=0.2, Gp=0.1),
    lambda: el.SaturatingInductor(Inom=0.3, Lnom=0.5),
    lambda: el.SaturatingCapacitor(Vnom=0.5, Cnom=0.2),
    lambda: el.OLine(N=3, r=0.5, l=0.2, g=0.3, c=0.1, length=2, alpha_R=0.004),
    lambda: el.ThreePhaseSource(V=1, f=1),
    lambda: el.Star(),
    lambda: el.Diode(),
    lambda: el.Diode(N=1),
    lambda: el.Delta(),
    lambda: el.IdealClosingSwitch(Ron=1, control=wave()),
    lambda: el.IdealOpeningSwitch(Ron=1, control=wave()),
    lambda: el.Diode(Cj=0.1, Tau=0.05),
    lambda: el.ZDiode(Bv=1, Cj=0.1),
    lambda: el.NPN(**CHARGE),
    lambda: el.PNP(**CHARGE),
    lambda: el.NMOS(Vt=0.3, **CHANNEL),
    lambda: el.PMOS(Vt=-0.3, **CHANNEL),
    lambda: el.HalfBridge(duty=0.3, f=5, Ron=0.2),
    lambda: el.FullBridge(duty=0.3, f=5, Ron=0.2),
    lambda: el.AveragedHalfBridge(duty=0.5 + 0.7 * wave(), Ron=0.2),
    lambda: el.AveragedFullBridge(duty=0.5 + 0.7 * wave(), Ron=0.2),
]

ACTIVE = [
    el.CCC,
    el.CCV,
    el.Gyrator,
    el.IdealOpAmp,
    el.IdealOpAmp3Pin,
    el.IdealOpAmpLimited,
    el.IdealizedOpAmpLimited,
    el.ThreePhaseSource,
    el.VCC,
    el.VCV,
    el.VariableCapacitor,
    el.VariableInductor,
]
