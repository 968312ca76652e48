"""The component library. Names and signs follow the Modelica Standard Library 4.0, in snake_case.

- A flow, such as a current or a force, is positive into the part.
- There is one source for each quantity, driven by an input. A sensor's output is `y`.
- Every part that dissipates has an optional `heat_port`. While that is unconnected, the part stays
  at `T_ref`. Sources of motion or force, gears and brakes have an optional `support`.
- Classes described as "Base of" are for you to derive your own parts from.

In the reference, the default of a variable is its start value. The default of an optional port is
its value while it is unconnected. A parameter without a default must be given.
"""

import importlib
from types import ModuleType

__all__ = [
    "blocks",
    "electrical",
    "hydraulic",
    "machines",
    "magnetic",
    "multibody",
    "planar",
    "rotational",
    "thermal",
    "translational",
]
__dir__ = __all__.copy


def __getattr__(name: str) -> ModuleType:
    """Import a domain when it is first used, since most programs need only a few."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
