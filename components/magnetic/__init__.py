"""Lumped magnetic circuits. `V_m` is port_p.V_m − port_n.V_m, and `Phi` enters at `port_p`.

Each magnetic circuit needs a `Ground`.
"""

from acausal.components._shared.namespace import publish
from acausal.components.magnetic.basic import *
from acausal.components.magnetic.flux_tubes import *
from acausal.components.magnetic.interfaces import MagneticPort, TwoPort

publish(
    globals(),
    also=["MagneticPort", "TwoPort"],
    sources={
        "MagneticPotentialDifference": "MagneticPotentialDifferenceSource(V_m=",
        "MagneticFlux": "MagneticFluxSource(Phi=",
    },
)
