"""Rigid bodies and joints in the x-y plane. Angles and torques count anticlockwise.

Vectors of a part are given in the axes of its `frame_a`. A model needs one `World`. Any joint may
close a loop.
"""

from acausal.components._shared.namespace import publish
from acausal.components.planar.bodies import *
from acausal.components.planar.forces import *
from acausal.components.planar.interfaces import Frame, LineForce, Link, World
from acausal.components.planar.joints import *
from acausal.components.planar.sensors import *

publish(globals(), also=["Frame", "LineForce", "Link", "World"])
