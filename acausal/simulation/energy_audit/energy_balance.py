"""The energy balance of each part of a model, and its layout as a table."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.compiler.flat.flat_model import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    STORED,
    STORING,
    SUPPLIED,
)
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.core.names import pattern_expression
from acausal.ir.names import REPLACED
from acausal.simulation.energy_audit.ledger import Ledger

_NOTABLE, _NEGLIGIBLE = 1e-4, 1e-11  # of the energy that has moved


class _UnknownPartError(ModelError, KeyError):
    __str__ = ModelError.__str__


class EnergyBalance:
    """The data behind an `EnergyAudit`, which documents the columns.

    Attributes:
        paths: The paths of the parts that pass or declare any energy.
        columns: The energies in joules, each with a value for each of these parts.
        history: A row of times, and rows of the totals supplied, stored, dissipated and kept.
    """

    def __init__(self, ledger: Ledger) -> None:
        flat, sums = ledger.record.program.flat, ledger.sums
        terms, count = flat.energy, sums.shape[1]
        rows = [group.rows for groups in terms.batches for group in groups]
        self._parts = np.flatnonzero(mask_of(count, joined(rows)) | sums.any(axis=0))
        self._names, self._unknown_ports = flat.names, sorted(terms.unknown_ports)
        self.title = flat.names.title
        self.paths = [flat.names.paths[part].lstrip(REPLACED) for part in self._parts]

        moments = np.vstack([[ledger.start, 0, 0, 0, 0, 0], *ledger.history])
        times, supplied, stored, dissipated, kept, outlet = moments.T
        passed = np.maximum(np.minimum(kept, outlet), 0)
        self.history = np.array([times, supplied + passed, stored, dissipated, kept - passed])

        sums = self._pass_heat_to_outlets(sums.copy())
        stored = sums[STORED] + sums[STORING]
        missing = sums[RECEIVED] + sums[SUPPLIED] - stored - sums[DISSIPATED] + sums[KEPT]
        is_source, is_declared = mask_of(count, terms.sources), mask_of(count, terms.declared)
        columns = {
            "received": sums[RECEIVED],
            "supplied": sums[SUPPLIED] - missing * is_source,
            "stored": stored,
            "dissipated": sums[DISSIPATED],
            "kept_as_heat": sums[KEPT],
            "undeclared": missing * ~is_declared,
            "error": missing * (is_declared & ~is_source),
        }
        self.columns = {name: values[self._parts] for name, values in columns.items()}
        errors, received = self.columns["error"], float(self.columns["received"].sum())
        self.balance_error = float(errors.sum()) - received
        # What a part holds at the start counts as moved, since it may swing within the part.
        held = ledger.first_stores * ~mask_of(count, terms.heat_stores)
        sizes = abs(np.array([ledger.turnover, stored, held]))
        self._moved = moved = float(sizes.max(initial=ledger.swing))
        self.relative_error = float((abs(errors).sum() + abs(received)) / moved) if moved else 0.0

    @functools.cached_property
    def outermost(self) -> list[str]:
        own = dict.fromkeys(self.paths)
        return [path for path in own if not any(each in own for each in _list_prefixes(path)[:-1])]

    @property
    def shown_columns(self) -> list[str]:
        """The names of the columns that a table shows. Two are shown only if they matter."""
        rare, names = ("kept_as_heat", "undeclared"), list(self.columns)[1:]
        return [name for name in names if name not in rare or self._find_notable(name)]

    def find_parts(self, name: Any) -> list[int]:
        """Return the positions in `paths` that a path, a pattern, a part or a list stands for."""
        if isinstance(name, list | tuple):
            return sorted({k for each in name for k in self.find_parts(each)})
        path, below = name if isinstance(name, str) else self._find_path(name), self._below
        if path in below:
            return below[path]
        matches = list(filter(pattern_expression(path).fullmatch, [*below, *self._names.paths]))
        if not matches:
            hint = did_you_mean(path, below)
            raise _UnknownPartError(f"{self.title!r} has no part {path!r}.{hint}")
        return sorted({k for each in matches for k in below.get(each, [])})

    def group_rows(self, depth: int | None = None, is_folded: bool = False) -> dict[str, Indices]:
        """Return the parts in each row. A subsystem comes first, and a folded list is one row."""
        rows: dict[str, list[int]] = {}
        for k, path in enumerate(self.paths):
            path = re.sub(r"\[[^]]*\]", "[*]", path) if is_folded else path
            for prefix in _list_prefixes(path or "(itself)")[:depth]:
                rows.setdefault(prefix, []).append(k)
        place = {path: k for k, path in enumerate(rows)}
        ordered = sorted(rows, key=lambda path: [place[prefix] for prefix in _list_prefixes(path)])
        return {path: indices(rows[path]) for path in ordered}

    def choose_rows(self, max_rows: int, depth: int | None = None) -> dict[str, Indices]:
        """Return the finest rows that fit and matter. If none fit, the smallest are merged."""
        sizes = sum(abs(self.columns[name]) for name in self.shown_columns)
        views = [(depth, False)] if len(self.paths) < 50 * max_rows else []
        views += [(None, True), (2, True), (1, True)] if depth is None else [(depth, True)]
        for view in views:
            rows = self.group_rows(*view)
            shares = {path: np.take(sizes, members).sum() for path, members in rows.items()}
            paths = [path for path in rows if shares[path] > 1e-7 * self._moved]
            if len(paths) <= max_rows:
                return {path: rows[path] for path in paths}
        paths.sort(key=shares.__getitem__, reverse=True)
        others = joined([rows[path] for path in paths[max_rows - 1 :]])
        return {path: rows[path] for path in paths[: max_rows - 1]} | {"(others)": others}

    def sum_rows(self, column: str, rows: dict[str, Indices]) -> Floats:
        return np.array([self.columns[column][members].sum() for members in rows.values()])

    def format_cell(self, column: str, value: float, unit_in_joules: float = 1.0) -> str:
        if abs(value) <= _NEGLIGIBLE * self._moved:
            return ""
        return format(value / unit_in_joules, ".2g" if column == "error" else ".6g")

    def list_remarks(self) -> Iterator[str]:
        yield (
            f"The balance is off by {self.balance_error:.2g} J; all errors together are "
            f"{self.relative_error:.1e} of the energy that has moved."
        )
        if self._find_notable("kept_as_heat"):
            yield "What is kept as heat appears a second time, in the thermal parts."
        if parts := self._find_notable("undeclared"):
            yield (
                f"It is not known what becomes of the energy in {listing(parts)}. Yield "
                "ac.stores, ac.dissipates or ac.supplies in their equations."
            )
        if self._unknown_ports:
            yield (
                f"The power through {listing(self._unknown_ports)} is left out. Give the port "
                "units that make a power, or a method power(self)."
            )
        elif parts := self._find_notable("error"):
            yield f"The largest errors are in {listing(parts)}. Lower rtol, or check their laws."

    @functools.cached_property
    def _below(self) -> dict[str, list[int]]:
        """The parts within each part, subsystem and list. The model's own has the empty path."""
        below: dict[str, list[int]] = {}
        for k, path in enumerate(self.paths):
            for end in [*(mark.start() for mark in re.finditer(r"[.\[]", path)), len(path)]:
                below.setdefault(path[:end], []).append(k)
        return below

    def _find_path(self, part: Any) -> str:
        alternatives = part, *getattr(part, "_levels", {}).values()  # a Variants has levels
        identities = [each._identity for each in alternatives if hasattr(each, "_identity")]
        found = np.flatnonzero(np.isin(self._names.identities, identities))
        if len(found) == 0:
            raise _UnknownPartError(f"{part!r} is no part of {self.title!r}.")
        return self._names.paths[int(found[0])]

    def _find_notable(self, column: str) -> list[str]:
        """Return descriptions of the parts that matter in a column, the largest first."""
        sizes = abs(self.columns[column])
        order = np.argsort(-sizes)[: np.count_nonzero(sizes > _NOTABLE * self._moved)]
        return [self._names.describe_part(self._parts[k]) for k in order]

    def _pass_heat_to_outlets(self, sums: Floats) -> Floats:
        """Count a loss as not kept if it leaves through the open heat port of its subsystem."""
        for outer in np.flatnonzero(sums[OUTLET] > 0)[::-1]:
            path = self._names.paths[outer]
            inner = self._parts[self._below[path]] if path else self._parts
            kept = np.maximum(sums[KEPT, inner], 0)
            passed = kept * min(1, sums[OUTLET, outer] / (kept.sum() + 1e-300))
            sums[KEPT, inner] -= passed
            sums[RECEIVED, inner] += passed
            sums[RECEIVED, outer] -= passed.sum()
            sums[SUPPLIED, outer] += passed.sum()
        return sums


def _list_prefixes(path: str) -> list[str]:
    return [*(path[: mark.start()] for mark in re.finditer(r"\.", path)), path]
