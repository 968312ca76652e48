"""Every part of the library balances its energy, and a passive one creates none.

Each `samples_*.py` has
- `SAMPLES`: functions that make a part, which then has all its ports driven. Where that makes no
  sense, as for an op-amp, they make a `System` that holds the part as `part`.
- `ACTIVE`, if any: the classes that may supply energy.
- `DRIVERS`, for a new domain: by its port class, a function `(m, port, wave)` that connects the
  port to a source with a loss in between. `add(m, part)` puts a part into the system.
"""

import importlib
import inspect
from pathlib import Path

import pytest
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import add

import acausal as ac
from acausal import components
from acausal.frontends.python.translation.selection import LevelSelection
from acausal.frontends.python.translation.translate import walk_system


def drive_pin(m, port, wave):
    source, r = add(m, el.VoltageSource(v=wave)), add(m, el.Resistor(R=1))
    m.connect(source.n, add(m, el.Ground()).p)
    m.connect(source.p, r.p)
    m.connect(r.n, port, (load := add(m, el.Resistor(R=10))).p)
    m.connect(load.n, source.n)


def drive_flange(m, port, source, link, body):
    m.connect(add(m, source).flange, add(m, link).flange_a)
    m.connect(link.flange_b, add(m, body).flange_a)
    m.connect(body.flange_b, port)


def drive_slide(m, port, wave):
    drive_flange(m, port, tr.Position(s=wave), tr.SpringDamper(c=5, d=0.5), tr.Mass(m=0.1))


def drive_shaft(m, port, wave):
    drive_flange(m, port, rot.Position(phi=wave), rot.SpringDamper(c=5, d=0.5), rot.Inertia(J=0.1))


def drive_heat(m, port, wave):
    source, wall = add(m, th.TemperatureSource(T=300 + 5 * wave)), add(m, th.ThermalConductor(G=1))
    m.connect(source.port, wall.port_a)
    m.connect(wall.port_b, port)


FILES = [
    importlib.import_module(p.stem) for p in sorted(Path(__file__).parents[1].glob("samples_*.py"))
]
SAMPLES = [sample for file in FILES for sample in file.SAMPLES]
ACTIVE = tuple(cls for file in FILES for cls in getattr(file, "ACTIVE", ()))
DRIVERS = {
    el.Pin: drive_pin,
    tr.Flange: drive_slide,
    rot.Flange: drive_shaft,
    th.HeatPort: drive_heat,
} | {port: drive for file in FILES for port, drive in getattr(file, "DRIVERS", {}).items()}


def subject(made):
    return made.part if isinstance(made, ac.System) else made


def driven(part, with_optional):
    m = ac.System("rig")
    m.part, m.others = part, []
    for k, (port, is_optional) in enumerate(ports_of(part)):
        if with_optional or not is_optional:
            drive = next(DRIVERS[cls] for cls in type(port).__mro__ if cls in DRIVERS)
            drive(m, port, (1 + 0.4 * k) * (-1) ** k * ac.sin((5 + 1.3 * k) * ac.time))
    return m


def ports_of(part):
    cls = walk_system(part, LevelSelection()).get_class(0)
    return [(cls.bind_port(n), port._unconnected is not None) for n, port in cls.ports.items()]


def rigs():
    for sample in SAMPLES:
        made = sample()
        name = type(subject(made)).__name__
        yield pytest.param(sample, False, id=name)
        if not isinstance(made, ac.System) and any(optional for _, optional in ports_of(made)):
            yield pytest.param(sample, True, id=f"{name}-connected")


@pytest.mark.parametrize(("sample", "with_optional"), list(rigs()))
def test_the_balance_holds(sample, with_optional):
    made = sample()
    m = made if isinstance(made, ac.System) else driven(made, with_optional)
    audit = ac.simulate(m, 2, times=2, rtol=1e-8).energy()
    moved = max(abs(energy) for energy in [*audit.received.values(), *audit.supplied.values()])
    assert moved > 0
    assert abs(audit.error["part"]) < 1e-5 * moved
    assert abs(audit.undeclared["part"]) < 1e-5 * moved
    assert abs(audit.balance_error) < 1e-5 * moved
    assert audit.dissipated["part"] > -1e-7 * moved
    if not isinstance(subject(made), ACTIVE):
        assert abs(audit.supplied["part"]) < 1e-5 * moved


def test_every_part_has_a_sample():
    modules = [getattr(components, name) for name in components.__all__ if name != "blocks"]
    classes = {getattr(module, name) for module in modules for name in module.__all__}
    parts = {cls for cls in classes if inspect.isclass(cls) and issubclass(cls, ac.Component)}
    bases = {cls for cls in parts if cls.__doc__.startswith("Base of")}
    sampled = {type(subject(make())) for make in SAMPLES}
    assert sorted(f"{cls.__module__}.{cls.__name__}" for cls in parts - bases - sampled) == []
