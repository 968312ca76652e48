"""The component library. Names and signs follow the Modelica Standard Library 4.0."""

from acausal.components import blocks, electrical, machines, rotational, thermal, translational

__all__ = ["blocks", "electrical", "machines", "rotational", "thermal", "translational"]
