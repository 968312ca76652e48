"""The units in which a page shows its series, times and energies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acausal.plotting.scales import Scale, Units, UnitSource, choose_energy_scales, choose_scales


class PageUnits:
    def __init__(self, source: UnitSource, units: Units) -> None:
        self._units = [units] if isinstance(units, str) else units
        self.time = choose_scales(source, [], self._units, float)[0]
        of_audit = self._units
        if isinstance(of_audit, Mapping):
            of_audit = {"energy": of_audit["energy"]} if "energy" in of_audit else None
        self.energy = choose_energy_scales(of_audit)[1]

    def __bool__(self) -> bool:
        return bool(self._units)

    def scales(
        self, source: UnitSource, paths: Sequence[str], values: Callable[[str], Any]
    ) -> dict[str, Scale]:
        """`values(path)` are its SI values."""
        scales = choose_scales(source, paths, self._units, lambda k: values(paths[k]))[1]
        return dict(zip(paths, scales, strict=True))
