"""Rotation about one axis. A flange's torque acts on the part, in the direction of `phi`."""

from acausal.components._shared.flexible_structure import FlexibleStructure
from acausal.components._shared.namespace import publish
from acausal.components._shared.rotational import Compliant, Flange
from acausal.components.rotational.basic import *
from acausal.components.rotational.friction import *
from acausal.components.rotational.gears import *
from acausal.components.rotational.sources_and_sensors import *

publish(
    globals(),
    also=["Compliant", "Flange", "FlexibleStructure"],
    sources={"Torque": "Torque(tau=", "Speed": "Speed(w="},
)
