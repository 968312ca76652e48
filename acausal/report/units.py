"""The units in which a page shows its series, times and energies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acausal.plotting.scales import Scale, Source, audit_scales, scales_for
from acausal.results.series import Units


class PageUnits:
    def __init__(self, source: Source, units: Units) -> None:
        self._units = [units] if isinstance(units, str) else units
        self.time = scales_for(source, [], self._units, float)[0]
        of_audit = self._units
        if isinstance(of_audit, Mapping):
            of_audit = {"energy": of_audit["energy"]} if "energy" in of_audit else None
        self.energy = audit_scales(of_audit)[1]

    def __bool__(self) -> bool:
        return bool(self._units)

    def scales(
        self, source: Source, paths: Sequence[str], values: Callable[[str], Any]
    ) -> dict[str, Scale]:
        """`values(path)` are its SI values."""
        scales = scales_for(source, paths, self._units, lambda k: values(paths[k]))[1]
        return dict(zip(paths, scales, strict=True))
