# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac

class BodyRadiation(Element1D):
    Gr: Any
    def __init__(self, /, *, Gr: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CauerNetwork(ac.Component):
    count: Any
    port_a: HeatPort
    port_b: HeatPort
    R: Any
    C: Any
    T: Any
    Q_flow: Any
    from_foster: Any
    def __init__(self, /, *, count: Any = 0, C: Any = ..., R: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class ContactResistance(Element1D):
    r: Any
    A: Any
    def __init__(self, /, *, r: Any = ..., A: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Convection(ac.Component):
    solid: HeatPort
    fluid: HeatPort
    Gc: Any
    dT: Any
    Q_flow: Any
    def __init__(self, /, *, Gc: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CoolantChannel(ac.Component):
    cells: Any
    m: Any
    cp: Any
    Gc: Any
    m_flow: Any
    T_in: Any
    T_in_reverse: Any
    T_out: Any
    T_out_reverse: Any
    T: Any
    Q_flow: Any
    def feeds(self, other: Any) -> Any: ...
    wall: list[HeatPort]
    def __init__(self, /, *, cells: Any = 10, m: Any = ..., cp: Any = 4184, Gc: Any = ...,
        m_flow: Any = ..., T_in: Any = ..., T_in_reverse: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Dissipative(ac.Component):
    T_ref: Any
    heat_port: HeatPort
    loss_power: Any
    def __init__(self, /, *, T_ref: Any = 293.15, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Element1D(ac.Component):
    port_a: HeatPort
    port_b: HeatPort
    dT: Any
    Q_flow: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FosterNetwork(Element1D):
    count: Any
    R: Any
    tau: Any
    dT_stage: Any
    def __init__(self, /, *, count: Any = 0, R: Any = ..., tau: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class HeatCapacitor(ac.Component):
    port: HeatPort
    C: Any
    T: Any
    der_T: Any
    def __init__(self, /, *, C: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class HeatFlowSensor(Element1D):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class HeatPort(ac.Port):
    T: Any
    Q_flow: Any

class HeatSource(ac.Component):
    port: HeatPort
    Q_flow: Any
    def __init__(self, /, *, Q_flow: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class LayeredWall(ac.Component):
    count: Any
    port_a: HeatPort
    port_b: HeatPort
    cells: Any
    A: Any
    thickness: Any
    k: Any
    rho: Any
    cp: Any
    T: Any
    Q_flow: Any
    def __init__(self, /, *, count: Any = 0, cells: Any = 5, A: Any = ..., cp: Any = ...,
        k: Any = ..., rho: Any = ..., thickness: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

ROOM_TEMPERATURE: Any

class RelTemperatureSensor(Element1D):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TableConductor(Element1D):
    G_of_T: Any
    G_actual: Any
    def __init__(self, /, *, G_of_T: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TemperatureSensor(ac.Component):
    port: HeatPort
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TemperatureSource(ac.Component):
    port: HeatPort
    T: Any
    def __init__(self, /, *, T: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ThermalConductor(Element1D):
    G: Any
    def __init__(self, /, *, G: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ThermalResistor(Element1D):
    R: Any
    def __init__(self, /, *, R: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...
