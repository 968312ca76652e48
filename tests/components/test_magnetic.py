"""Magnetic circuits against closed forms, SciPy and the Modelica Standard Library."""

import pickle

import numpy as np
import pandas as pd
import pytest
from acausal.components import blocks, machines
from acausal.components import electrical as el
from acausal.components import magnetic as mag
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, circuit, message_of, system
from scipy.integrate import solve_ivp

import acausal as ac

MU_0 = 4e-7 * np.pi
M350_50A = mag.SoftMagnetic(mu_i=1210, B_my_max=1.16, c_a=24630, c_b=2.44, n=14)
SYNTHETIC = ac.Table([0, 100, 300, 1e3, 1e4, 1e5], [0, 0.6, 1.1, 1.4, 1.7, 1.9], "pchip")


def wound(source, R, N, **tubes):
    """A coil that is fed through a resistor, on tubes in series."""
    coil = mag.ElectroMagneticConverter(N=N)
    m = circuit(source=(source, 1, 0), r=(el.Resistor(R=R), 1, 2), coil=(coil, 2, 0))
    m.yoke, node = mag.Ground(), coil.port_p
    for name, tube in tubes.items():
        setattr(m, name, tube)
        m.connect(node, tube.port_p)
        node = tube.port_n
    m.connect(node, coil.port_n, m.yoke.port)
    return m


def across(source, **tubes):
    m = system(source=source, ground=mag.Ground(), **tubes)
    m.connect(source.port_p, *(tube.port_p for tube in tubes.values()))
    m.connect(source.port_n, m.ground.port, *(tube.port_n for tube in tubes.values()))
    return m


def steel_field(B):
    beta = abs(B) / 1.16
    return B / MU_0 / (1 + (1209 + 24630 * beta) / (1 + 2.44 * beta + beta**14))


@both_solvers
def test_saturated_inductor_of_the_standard_library(reference, solver):
    table = pd.read_csv(reference / "msl" / "SaturatedInductor.csv", index_col="time")
    m = wound(
        el.VoltageSource(v=blocks.Sine(amplitude=230 * 2**0.5, f=50, phase=np.pi / 2)),
        R=7.5,
        N=600,
        r_mAirPar=mag.Cuboid(l=1e-4, a=0.025, b=0.025),
        r_mFe=mag.Cuboid(l=0.26, a=0.025, b=0.025, material=M350_50A),
    )
    m.r_mLeak = mag.ConstantReluctance(R_m=1.2e6)
    m.connect(m.r_mLeak.port_p, m.coil.port_p)
    m.connect(m.r_mLeak.port_n, m.coil.port_n)
    result = ac.simulate(m, 0.1, times=table.index, rtol=1e-9, solver=solver)
    for column, values in table.items():
        limit = 3e-6 if column == "r_mFe.mu_r" else 6e-7
        assert abs(result[column] - values).max() < limit * np.ptp(values), column


def test_permeances():
    tubes = {
        "reluctance": (mag.ConstantReluctance(R_m=4e6), 2.5e-7 / MU_0),
        "permeance": (mag.ConstantPermeance(G_m="3 uH"), 3e-6 / MU_0),
        "idle": (mag.ConstantPermeance(G_m=0), 0),
        "generic": (mag.GenericFluxTube(l=0.1, area=2e-4, mu_r_const=500), 1),
        "aside": (mag.Cuboid(a=0.02, material=M350_50A, non_linear_permeability=False), 0.02),
        "axial": (mag.HollowCylinderAxialFlux(l=0.1, r_i=0.01, r_o=0.02), 3e-3 * np.pi),
        "radial": (mag.HollowCylinderRadialFlux(l=0.1, r_o=0.03), 0.2 * np.pi / np.log(3)),
        "half": (mag.HalfCylinder(l=2), 0.52),
        "quarter": (mag.QuarterCylinder(l=2), 1.04),
        "shell": (mag.HalfHollowCylinder(l=2, ratio=3), 2 * np.log(4) / np.pi),
        "corner": (mag.QuarterHollowCylinder(l=2, ratio=3), 4 * np.log(4) / np.pi),
        "leak": (mag.LeakageWithCoefficient(c_useful_flux=0.8, R_m_useful_tot=1e6), 2.5e-7 / MU_0),
    }
    source = mag.MagneticPotentialDifferenceSource(V_m=100 * ac.sin(ac.time))
    m = across(
        source,
        rising=mag.VariablePermeance(G_m=1e-6 * ac.time),
        falling=mag.VariableReluctance(R_m=1e6 * (1 + ac.time)),
        **{name: tube for name, (tube, _) in tubes.items()},
    )
    result = ac.simulate(m, 5)
    V_m = 100 * np.sin(result.t)
    for name, (_, permeance) in tubes.items():
        assert_follows(result[f"{name}.Phi"], MU_0 * permeance * V_m, 1e-8)
    assert_follows(result["rising.Phi"], 1e-6 * result.t * V_m)
    assert_follows(result["falling.Phi"], 1e-6 / (1 + result.t) * V_m)
    assert_follows(result["radial.B"], result["radial.Phi"] / (2 * np.pi * 0.02 * 0.1))


def test_a_flux_source_and_the_sensors():
    m = system(
        "source.port_n flux.port_p",
        "flux.port_n iron.port_p drop.port_p",
        "iron.port_n drop.port_n source.port_p ground.port",
        source=mag.MagneticFluxSource(Phi=1.8e-4 * ac.sin(ac.time)),
        flux=mag.MagneticFluxSensor(),
        drop=mag.MagneticPotentialDifferenceSensor(),
        iron=mag.GenericFluxTube(l=0.2, material=M350_50A),
        ground=mag.Ground(),
    )
    model = ac.compile(pickle.loads(pickle.dumps(m)))
    result = ac.simulate(model, 6)
    B = 1.8 * np.sin(result.t)
    assert_follows(result["flux.y"], 1e-4 * B)
    assert_follows(result["drop.y"], 0.2 * steel_field(B))
    linear = {"iron.B_my_max": 1e12, "iron.mu_i": 1000}
    assert_follows(
        ac.simulate(model, 6, times=result.t, parameters=linear)["iron.H"], B / (1000 * MU_0)
    )


@both_solvers
def test_a_current_drives_iron_deep_into_saturation(solver):
    source = el.CurrentSource(i=-100 * ac.sin(ac.time))
    m = wound(source, 1, 100, iron=mag.GenericFluxTube(l=0.1, material=M350_50A))
    result = ac.simulate(m, 7, solver=solver)
    assert_follows(steel_field(result["iron.B"]), 1e5 * np.sin(result.t))


@both_solvers
def test_a_measured_curve_in_both_directions(solver):
    source = el.VoltageSource(v=7 * ac.cos(400 * ac.time))
    m = wound(source, 0.5, 100, iron=mag.GenericFluxTube(l=0.1, material=SYNTHETIC))
    result = ac.simulate(m, 0.03, rtol=1e-9, solver=solver)

    def rate(t, H):
        return (7 * np.cos(400 * t) - 0.5e-3 * H) / (0.01 * SYNTHETIC.derivative(abs(H)))

    H = solve_ivp(rate, (0, 0.03), [0], "LSODA", result.t, rtol=1e-11, atol=1e-9).y[0]
    assert H.min() < -5e3 < 5e3 < H.max()
    assert_follows(result["coil.i"], 1e-3 * H)
    assert_follows(result["iron.mu_r"][0], SYNTHETIC.derivative(0) / MU_0)


@pytest.mark.parametrize("path", [{"G": 2e4}, {"rho": 1e-7, "l": 0.05, "A": 1e-4}])
def test_eddy_currents_act_as_a_resistor_across_the_coil(path):
    tubes = {"core": mag.ConstantReluctance(R_m=1e6), "eddy": mag.EddyCurrent(**path)}
    m = wound(el.VoltageSource(v=1), 2, 100, **tubes)
    m.initial["core.Phi"] = 0
    result = ac.simulate(m, 0.1)
    v = 0.2 * np.exp(-result.t * 0.4 / 0.01)  # 10 mH beside N²/G = 0.5 Ω
    assert_follows(result["coil.v"], v)
    assert_follows(result["eddy.loss_power"], v**2 / 0.5)


def test_a_coil_on_a_magnet_starts_without_current_and_then_steadily():
    magnet = mag.PermanentMagnet(l=5e-3, area=1e-4, B_r=1.2, H_cB=9e5, alpha_Br=-1e-3, T_op=393.15)
    m = wound(el.VoltageSource(v=10), 2, 100, magnet=magnet, gap=mag.Cuboid(l=1e-3))
    R_m = 9e5 * 5e-3 / 1.2e-4 + 1e-3 / (MU_0 * 1e-4)
    result = ac.simulate(m, 5e-4, initial={"coil.i": 0})
    i = 5 * (1 - np.exp(-result.t * 2 * R_m / 100**2))
    assert_follows(result["coil.i"], i)
    assert_follows(result["magnet.B"], (0.9 * 4500 - 100 * i) / R_m / 1e-4)
    assert_follows(ac.simulate(m, 1, initial="steady")["coil.i"], 5)


def test_forces_are_the_slopes_of_the_coenergy():
    m = across(
        mag.MagneticPotentialDifferenceSource(V_m=500),
        gap=mag.AirGap(area=2e-4, l0=2e-3),
        cuboid=mag.CuboidParallelFlux(a=0.02, l0=3e-3, dl_by_dx=-1),
        slide=mag.CuboidOrthogonalFlux(a=0.02, b=1e-3, l0=5e-3),
    )
    m.motion = tr.Position(s=1e-3 * ac.sin(ac.time))
    m.connect(m.motion.flange, m.gap.flange, m.cuboid.flange, m.slide.flange)
    result = ac.simulate(m, 6)
    s = result["motion.s"]
    permeances = {
        "gap": lambda s: MU_0 * 2e-4 / (2e-3 + s),
        "cuboid": lambda s: MU_0 * 2e-4 / (3e-3 - s),
        "slide": lambda s: MU_0 * 0.02 * (5e-3 + s) / 1e-3,
    }
    for name, G_m in permeances.items():
        assert_follows(result[f"{name}.Phi"], 500 * G_m(s))
        assert_follows(-result[f"{name}.flange.f"], 500**2 / 2 * G_m(s + 1e-20j).imag / 1e-20)


def with_armature(m, flange):
    m.mass = tr.Mass(m=0.02, initial={"s": 2e-3})
    m.spring, m.stop = tr.Spring(c=200, s_rel0=5e-3), tr.HardStop(s_min=0, s_max=2e-3)
    m.frame = tr.Fixed()
    m.connect(m.frame.flange, m.spring.flange_a)
    m.connect(flange, m.mass.flange_a, m.spring.flange_b, m.stop.flange)
    return m


@both_solvers
def test_a_relay_closes_and_drops_out_like_the_ready_solenoid(solver):
    def supply():
        return el.VoltageSource(v=blocks.Step(height=-12, offset=12, start_time=0.05))

    iron, gap = mag.GenericFluxTube(l=0.2, mu_r_const=1000), mag.AirGap(area=1e-4)
    built = with_armature(wound(supply(), 10, 500, iron=iron, gap=gap), gap.flange)
    coil = machines.Solenoid(R=10, N=500, area=1e-4, l_iron=2e-4)
    ready = with_armature(circuit(source=(supply(), 1, 0), coil=(coil, 1, 0)), coil.flange)
    a, b = (ac.simulate(m, 0.15, times=501, rtol=1e-8, solver=solver) for m in (built, ready))
    assert_follows(a["mass.s"], b["mass.s"])
    assert_follows(a["coil.i"], b["coil.i"])
    assert a.at(0.045)["mass.s"] == pytest.approx(0, abs=1e-9)
    assert a.final["mass.s"] == pytest.approx(2e-3)


def test_bad_values_name_the_remedy():
    assert_names(message_of(lambda: mag.Cuboid(material=1000)), "material", "mu_r_const")
    offset = ac.Table([10, 100], [0.1, 1])
    assert_names(message_of(lambda: mag.Cuboid(material=offset)), "H = 0")
    ring = across(mag.MagneticFluxSource(Phi=0), ring=mag.HollowCylinderRadialFlux(r_i=0.03))
    assert_names(message_of(lambda: ac.simulate(ring, 1)), "ring", "r_i")
    m = across(mag.MagneticFluxSource(Phi=1e-4), gap=mag.AirGap(area=1e-4, l0=1e-3))
    m.mass = tr.Mass(m=1)
    m.connect(m.gap.flange, m.mass.flange_a)
    assert_names(message_of(lambda: ac.simulate(m, 1), ac.SimulationError), "gap", "HardStop")
