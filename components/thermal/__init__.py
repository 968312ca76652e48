"""Lumped heat transfer. Temperatures are in kelvin, and a heat flow is positive into a part."""

from acausal.components._shared.namespace import publish
from acausal.components._shared.thermal import ROOM_TEMPERATURE, Dissipative, Element1D, HeatPort
from acausal.components.thermal.basic import *
from acausal.components.thermal.coolant import *
from acausal.components.thermal.networks import *

publish(
    globals(),
    also=["ROOM_TEMPERATURE", "Dissipative", "Element1D", "HeatPort"],
    sources={"Temperature": "TemperatureSource(T=", "HeatFlow": "HeatSource(Q_flow="},
)
