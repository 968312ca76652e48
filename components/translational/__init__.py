"""Motion along a line. A flange's force acts on the part, in the direction of `s`."""

from acausal.components._shared.flexible_structure import FlexibleStructure
from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components._shared.translational import Compliant, Flange
from acausal.components.electrical.basic import TranslationalEMF
from acausal.components.rotational.gears import IdealGearR2T, IdealRollingWheel, LeadScrew
from acausal.components.translational import basic, friction, sources_and_sensors

__all__ = [
    "Compliant",
    "Flange",
    "FlexibleStructure",
    "IdealGearR2T",
    "IdealRollingWheel",
    "LeadScrew",
    "TranslationalEMF",
]
__all__ += export_classes(globals(), basic, friction, sources_and_sensors)
__dir__ = __all__.copy
__getattr__ = explain_missing(globals(), {"Force": "Force(f=", "Speed": "Speed(v="})
