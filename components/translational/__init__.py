"""Motion along a line. A flange's force acts on the part, in the direction of `s`."""

from acausal.components._shared.flexible_structure import FlexibleStructure
from acausal.components._shared.namespace import publish
from acausal.components._shared.translational import Compliant, Flange
from acausal.components.electrical.basic import TranslationalEMF
from acausal.components.rotational.gears import IdealGearR2T, IdealRollingWheel, LeadScrew
from acausal.components.translational.basic import *
from acausal.components.translational.friction import *
from acausal.components.translational.sources_and_sensors import *

publish(
    globals(),
    also=[
        "Compliant",
        "Flange",
        "FlexibleStructure",
        "IdealGearR2T",
        "IdealRollingWheel",
        "LeadScrew",
        "TranslationalEMF",
    ],
    sources={"Force": "Force(f=", "Speed": "Speed(v="},
)
