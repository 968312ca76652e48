"""Rigid bodies and joints in the x-y plane. Angles and torques count anticlockwise.

Vectors of a part are given in the axes of its `frame_a`. A model needs one `World`. Any joint may
close a loop.
"""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.planar import bodies, forces, joints, sensors
from acausal.components.planar.interfaces import Frame, LineForce, Link, World

__all__ = ["Frame", "LineForce", "Link", "World"]
__all__ += export_classes(globals(), bodies, forces, joints, sensors)
__dir__ = __all__.copy
__getattr__ = explain_missing(globals())
