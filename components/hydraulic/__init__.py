"""Liquids in tanks, lines and drives. A volume flow is positive into a part.

Pressures are gauge pressures, so 0 is the atmosphere. Each part has the properties of the liquid as
parameters, by default those of water. They do not depend on the temperature, and losses go to the
`heat_port`, not into the liquid. For heat that a flow carries, see `thermal.CoolantChannel`.
"""

from acausal.components._shared.namespace import publish
from acausal.components.hydraulic.basic import *
from acausal.components.hydraulic.interfaces import FluidPort, TwoPort
from acausal.components.hydraulic.pumps import *
from acausal.components.hydraulic.sources_and_sensors import *
from acausal.components.hydraulic.valves import *

publish(globals(), also=["FluidPort", "TwoPort"])
