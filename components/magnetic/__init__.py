"""Lumped magnetic circuits. `V_m` is port_p.V_m − port_n.V_m, and `Phi` enters at `port_p`.

Each magnetic circuit needs a `Ground`.
"""

from acausal.components._shared.namespace import explain_missing, export_classes
from acausal.components.magnetic import basic, flux_tubes
from acausal.components.magnetic.interfaces import MagneticPort, TwoPort

__all__ = ["MagneticPort", "TwoPort"]
__all__ += export_classes(globals(), basic, flux_tubes)
__dir__ = __all__.copy
__getattr__ = explain_missing(
    globals(),
    {
        "MagneticPotentialDifference": "MagneticPotentialDifferenceSource(V_m=",
        "MagneticFlux": "MagneticFluxSource(Phi=",
    },
)
