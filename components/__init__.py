"""The component library. Names and signs follow the Modelica Standard Library 4.0."""

from acausal.components import blocks, electrical, rotational, thermal, translational

__all__ = ["blocks", "electrical", "rotational", "thermal", "translational"]
