"""Rigid bodies and joints in space.

Vectors and inertias of a part are given in the axes of its `frame_a`. A model needs one `World`.
Any joint may close a loop.
"""

from acausal.components._shared.namespace import publish
from acausal.components.multibody.bodies import *
from acausal.components.multibody.forces import *
from acausal.components.multibody.interfaces import Frame, LineForce, Link, World
from acausal.components.multibody.joints import *
from acausal.components.multibody.sensors import *

publish(globals(), also=["Frame", "LineForce", "Link", "World"])
