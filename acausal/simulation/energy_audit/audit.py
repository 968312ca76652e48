"""What `result.energy()` returns."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.compiler.flat.energy import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    STORED,
    STORING,
    SUPPLIED,
)
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.core.names import pattern_expression
from acausal.ir.names import REPLACED, Names
from acausal.simulation.energy_audit.ledger import Ledger

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_MOST_ROWS = 40
_NOTABLE = 1e-4  # of the energy that has moved
_NEGLIGIBLE = 1e-11


class _Parts:
    """The parts that have anything to do with energy, and what a path stands for among them."""

    def __init__(self, names: Names, numbers: Indices) -> None:
        self.names, self.numbers = names, numbers
        self.paths = [names.paths[k].lstrip(REPLACED) for k in numbers]

    @functools.cached_property
    def below(self) -> dict[str, list[int]]:
        """For each part, subsystem and list. The model's own share has the empty path."""
        below: dict[str, list[int]] = {}
        for k, path in enumerate(self.paths):
            for end in [*(mark.start() for mark in re.finditer(r"[.\[]", path)), len(path)]:
                below.setdefault(path[:end], []).append(k)
        return below

    @functools.cached_property
    def outermost(self) -> list[str]:
        own = dict.fromkeys(self.paths)
        return [path for path in own if not any(above in own for above in _prefixes(path)[:-1])]

    def find(self, name: Any) -> list[int]:
        if isinstance(name, list | tuple):
            return sorted({k for each in name for k in self.find(each)})
        path = name if isinstance(name, str) else self._path_of(name)
        if path in self.below:
            return self.below[path]
        matches = list(filter(pattern_expression(path).fullmatch, [*self.below, *self.names.paths]))
        if not matches:
            raise _UnknownPartError(
                f"{self.names.title!r} has no part {path!r}.{did_you_mean(path, self.below)}"
            )
        return sorted({k for each in matches for k in self.below.get(each, [])})

    def _path_of(self, part: Any) -> str:
        levels = getattr(part, "_levels", {}).values()  # of a Variants
        identities = [getattr(each, "_identity", -2) for each in (part, *levels)]
        found = np.flatnonzero(np.isin(self.names.identities, identities))
        if len(found) == 0:
            raise _UnknownPartError(f"{part!r} is no part of {self.names.title!r}.")
        return self.names.paths[int(found[0])]


class _UnknownPartError(ModelError, KeyError):
    __str__ = ModelError.__str__


def _prefixes(path: str) -> list[str]:
    return [*(path[: mark.start()] for mark in re.finditer(r"\.", path)), path]


class Energies(Mapping[Any, float]):
    """Joules by part. A subsystem or a pattern gives the sum, and `total` that of the model."""

    def __init__(self, parts: _Parts, values: Floats) -> None:
        self._parts, self._values = parts, values[parts.numbers]

    @property
    def total(self) -> float:
        """The sum over the whole model, in joules."""
        return float(self._values.sum())

    def __getitem__(self, name: Any) -> float:
        return float(self._values[self._parts.find(name)].sum())

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts.outermost)

    def __len__(self) -> int:
        return len(self._parts.outermost)

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        largest = [k for k in np.argsort(-abs(self._values))[:5] if self._values[k]]
        shares = [f"{self._parts.paths[k] or 'itself'}: {self._values[k]:.6g}" for k in largest]
        count = int(np.count_nonzero(self._values))
        return f"<{self.total:.6g} J" + f"; {listing(shares, total=count)}" * bool(shares) + ">"


def _with_outlets(sums: Floats, parts: _Parts) -> Floats:
    """A loss that leaves through the open heat port of its subsystem was not kept after all."""
    sums = sums.copy()
    for outer in np.flatnonzero(sums[OUTLET] > 0)[::-1]:
        path = parts.names.paths[outer]
        inner = parts.numbers[parts.below[path]] if path else parts.numbers
        kept = np.maximum(sums[KEPT, inner], 0)
        passed = kept * min(1, sums[OUTLET, outer] / (kept.sum() + 1e-300))
        sums[KEPT, inner] -= passed
        sums[RECEIVED, inner] += passed
        sums[RECEIVED, outer] -= passed.sum()
        sums[SUPPLIED, outer] += passed.sum()
    return sums


def _history(start: float, ledger: Ledger) -> Floats:
    """The times, and by then what was supplied, stored, dissipated and kept as heat."""
    moments = np.vstack([[start, 0, 0, 0, 0, 0], *ledger.history])
    times, supplied, stored, dissipated, kept, outlet = moments.T
    passed = np.maximum(np.minimum(kept, outlet), 0)
    return np.array([times, supplied + passed, stored, dissipated, kept - passed])


class EnergyAudit:
    """Where the energy of a run came from and where it went, from `start` to `stop`, in joules.

    For each part, subsystem and pattern, as in `audit.dissipated["motor"]`:

        received + supplied = stored + dissipated − kept_as_heat + undeclared + error

    Attributes:
        received: Through its connected ports, from the other parts.
        supplied: From outside the model. A source that absorbs energy supplies less than nothing.
        stored: What it holds at the end, less what it held at the start.
        dissipated: Turned into heat.
        kept_as_heat: Of that, what has gone into the model's own thermal network.
        undeclared: What parts have taken that declare no store, loss or source.
        error: What is missing from the balance of the parts that do.
        balance_error: What is missing from the balance of the whole model.
        relative_error: The sum of the sizes of all errors, as a share of the energy that has moved.
    """

    def __init__(self, flat: FlatModel, ledger: Ledger, start: float, stop: float) -> None:
        terms, sums = flat.energy, ledger.sums
        rows = [group.rows for groups in terms.groups for group in groups]
        numbers = np.flatnonzero(mask_of(sums.shape[1], joined(rows)) | sums.any(axis=0))
        self._parts, self._unknown_ports = _Parts(flat.names, numbers), sorted(terms.unknown_ports)
        self.start, self.stop = start, stop
        self._history = _history(start, ledger)
        sums = _with_outlets(sums, self._parts)

        stored = sums[STORED] + sums[STORING]
        missing = sums[RECEIVED] + sums[SUPPLIED] - stored - sums[DISSIPATED] + sums[KEPT]
        is_source, is_declared = (mask_of(len(stored), k) for k in (terms.sources, terms.declared))
        energies = functools.partial(Energies, self._parts)
        self.received, self.stored = energies(sums[RECEIVED]), energies(stored)
        self.supplied = energies(sums[SUPPLIED] - missing * is_source)
        self.dissipated, self.kept_as_heat = energies(sums[DISSIPATED]), energies(sums[KEPT])
        self.undeclared = energies(missing * ~is_declared)
        self.error = energies(missing * (is_declared & ~is_source))
        self.balance_error = self.error.total - self.received.total
        held = ledger.first_stores * ~mask_of(len(stored), terms.heat_stores)  # it may swing within
        self._moved = float(
            abs(np.array([ledger.turnover, stored, held])).max(initial=ledger.swing)
        )
        errors = abs(self.error._values).sum() + abs(self.received.total)
        self.relative_error = float(errors / self._moved) if self._moved else 0.0

    def to_pandas(self) -> Any:
        """A row for each part and subsystem. A subsystem's includes its parts."""
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas") from error

        rows, names = self._rows(None, False), ["received", *self._columns()]
        columns = {name: self._sums(name, rows) for name in names}
        return pd.DataFrame(columns, index=pd.Index(list(rows), name="part"))

    def plot(self, *, file: str | os.PathLike[str] | None = None, units: Units = None) -> Figure:
        """Draw the shares of the parts beside the totals over time, and save that if asked.

        `units` is a list such as `["kWh", "h"]`, or a dict with "energy" and "time".
        """
        from acausal.simulation.energy_audit.audit_plot import plot_energy

        return plot_energy(self, file, units)

    def __repr__(self) -> str:
        columns, rows = self._notable_columns(), self._shown_rows(_MOST_ROWS)
        rows["total"] = indices(np.arange(len(self._parts.paths)))
        labels = ["part", *("  " * path.count(".") + path.rpartition(".")[2] for path in rows)]
        cells = [
            [name.replace("_", " "), *(self._cell(name, v) for v in self._sums(name, rows))]
            for name in columns
        ]
        width = max(map(len, labels))
        lines = [
            f"  {label:<{width}}" + "".join(f"{column[k]:>14}" for column in cells)
            for k, label in enumerate(labels)
        ]
        title = f"Energy in J of {self._parts.names.title!r}, {self.start:g} to {self.stop:g} s:"
        return "\n".join([title, *lines, *self._remarks()])

    def _columns(self) -> list[str]:
        return ["supplied", "stored", "dissipated", "kept_as_heat", "undeclared", "error"]

    def _notable_columns(self) -> list[str]:
        rare = "kept_as_heat", "undeclared"
        return [name for name in self._columns() if name not in rare or self._notable(name)]

    def _notable(self, column: str) -> list[str]:
        sizes = abs(getattr(self, column)._values)
        order = np.argsort(-sizes)[: np.count_nonzero(sizes > _NOTABLE * self._moved)]
        return [self._parts.names.describe_part(self._parts.numbers[k]) for k in order]

    def _cell(self, column: str, value: float, size: float = 1.0) -> str:
        """`size` is that of the unit, in joules."""
        is_nothing, value = abs(value) <= _NEGLIGIBLE * self._moved, value / size
        return "" if is_nothing else f"{value:.2g}" if column == "error" else f"{value:.6g}"

    def _sums(self, column: str, rows: dict[str, Indices]) -> Floats:
        return np.array([getattr(self, column)._values[members].sum() for members in rows.values()])

    def _rows(self, depth: int | None, is_folded: bool) -> dict[str, Indices]:
        """Each subsystem comes before its parts. Folded, a list is one row."""
        rows: dict[str, list[int]] = {}
        for k, path in enumerate(self._parts.paths):
            path = re.sub(r"\[[^]]*\]", "[*]", path) if is_folded else path
            for prefix in _prefixes(path or "(itself)")[:depth]:
                rows.setdefault(prefix, []).append(k)
        place = {path: k for k, path in enumerate(rows)}
        ordered = sorted(rows, key=lambda path: [place[prefix] for prefix in _prefixes(path)])
        return {path: indices(rows[path]) for path in ordered}

    def _shown_rows(self, most: int, deepest: int | None = None) -> dict[str, Indices]:
        """The finest view that fits, of the parts that matter; and else the largest."""
        sizes = sum(abs(getattr(self, name)._values) for name in self._notable_columns())
        views = [(deepest, False)] * (len(self._parts.paths) < 50 * most) + [(deepest, True)]
        for view in [*views, *[(2, True), (1, True)] * (deepest is None)]:
            rows = self._rows(*view)
            shares = {path: np.take(sizes, members).sum() for path, members in rows.items()}
            paths = [path for path in rows if shares[path] > 1e-7 * self._moved]
            if len(paths) <= most:
                return {path: rows[path] for path in paths}
        paths.sort(key=shares.__getitem__, reverse=True)
        others = joined([rows[path] for path in paths[most - 1 :]])
        return {path: rows[path] for path in paths[: most - 1]} | {"(others)": others}

    def _remarks(self) -> Iterator[str]:
        yield (
            f"The balance is off by {self.balance_error:.2g} J; all errors together are "
            f"{self.relative_error:.1e} of the energy that has moved."
        )
        if self._notable("kept_as_heat"):
            yield "What is kept as heat appears a second time, in the thermal parts."
        if parts := self._notable("undeclared"):
            yield (
                f"It is not known what becomes of the energy in {listing(parts)}. Yield "
                "ac.stores, ac.dissipates or ac.supplies in their equations."
            )
        if self._unknown_ports:
            yield (
                f"The power through {listing(self._unknown_ports)} is left out. Give the port "
                "units that make a power, or a method power(self)."
            )
        elif parts := self._notable("error"):
            yield f"The largest errors are in {listing(parts)}. Lower rtol, or check their laws."
