"""`EnergyAudit`, which `result.energy()` returns: the balance of each part, as text and plot."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acausal.compiler.flat import flat_model as roles
from acausal.compiler.flat.flat_model import KEPT, OUTLET, RECEIVED, SUPPLIED
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, did_you_mean, import_optional, listing
from acausal.core.name_matching import compile_pattern, list_prefixes
from acausal.frontends.python.language.declarations import is_part
from acausal.frontends.python.translation.hierarchy import locate_in_names
from acausal.ir.names import REPLACED
from acausal.plotting.plots import (
    Axes,
    Figure,
    File,
    create_panels,
    finish_figure,
    format_with_prefix,
)
from acausal.plotting.scales import Scale, Units, choose_energy_scales
from acausal.simulation.energy_audit.ledger import Ledger

_NOTABLE, _NEGLIGIBLE = 1e-4, 1e-11  # of the energy that has moved
_MAX_ROWS = 40
_MAX_BARS = 16
_COLORS = {"supplied": "C2", "stored": "C0", "dissipated": "C3", "undeclared": "0.5"}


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
        rows = [batch.rows for own in terms.batches for batch in own]
        self._parts = np.flatnonzero(mask_of(count, joined(rows)) | sums.any(axis=0))
        self._names, self._unknown_ports = flat.names, sorted(terms.unknown_ports)
        self.title = flat.names.title
        self.paths = [flat.names.paths[part].lstrip(REPLACED) for part in self._parts]

        moments = np.vstack([[ledger.start, 0, 0, 0, 0, 0], *ledger.history])
        times, supplied, stored, dissipated, kept, outlet = moments.T
        passed = np.maximum(np.minimum(kept, outlet), 0)
        self.history = np.array([times, supplied + passed, stored, dissipated, kept - passed])

        sums = self._pass_heat_to_outlets(sums.copy())
        stored = sums[roles.STORED] + sums[roles.STORING]
        missing = sums[RECEIVED] + sums[SUPPLIED] - stored - sums[roles.DISSIPATED] + sums[KEPT]
        is_source, is_declared = mask_of(count, terms.sources), mask_of(count, terms.declared)
        columns = {
            "received": sums[RECEIVED],
            "supplied": sums[SUPPLIED] - missing * is_source,
            "stored": stored,
            "dissipated": sums[roles.DISSIPATED],
            "kept_as_heat": sums[KEPT],
            "undeclared": missing * ~is_declared,
            "error": missing * (is_declared & ~is_source),
        }
        self.columns = {name: values[self._parts] for name, values in columns.items()}
        errors, received = self.columns["error"], float(self.columns["received"].sum())
        self.balance_error = float(errors.sum()) - received
        # What a part stores at the start counts as moved, since it may oscillate within the part.
        first_stores = ledger.first_stores * ~mask_of(count, terms.heat_stores)
        sizes = abs(np.array([ledger.turnover, stored, first_stores]))
        self._moved = moved = float(sizes.max(initial=ledger.swing))
        self.relative_error = float((abs(errors).sum() + abs(received)) / moved) if moved else 0.0

    @functools.cached_property
    def outermost(self) -> list[str]:
        own = dict.fromkeys(self.paths)
        return [path for path in own if not any(each in own for each in list_prefixes(path)[:-1])]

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
        matches = list(filter(compile_pattern(path).fullmatch, [*below, *self._names.paths]))
        if not matches:
            hint = did_you_mean(path, below)
            raise _UnknownPartError(f"{self.title!r} has no part {path!r}.{hint}")
        return sorted({k for each in matches for k in below.get(each, [])})

    def group_rows(self, depth: int | None = None, is_folded: bool = False) -> dict[str, Indices]:
        """Return the parts in each row. A subsystem comes first, and a folded list is one row."""
        rows: dict[str, list[int]] = {}
        for k, path in enumerate(self.paths):
            path = re.sub(r"\[[^]]*\]", "[*]", path) if is_folded else path
            for prefix in list_prefixes(path or "(itself)")[:depth]:
                rows.setdefault(prefix, []).append(k)
        place = {path: k for k, path in enumerate(rows)}
        ordered = sorted(rows, key=lambda path: [place[prefix] for prefix in list_prefixes(path)])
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
        found = locate_in_names(self._names, part, "") if is_part(part) else None
        if found is None:
            raise _UnknownPartError(f"{part!r} is no part of {self.title!r}.")
        return self._names.paths[found[0]]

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


class Energies(Mapping[Any, float]):
    """Joules by part. A subsystem or a pattern gives the sum, and `total` that of the model."""

    def __init__(self, balance: EnergyBalance, column: str) -> None:
        self._balance, self._values = balance, balance.columns[column]

    @property
    def total(self) -> float:
        """The sum over the whole model, in joules."""
        return float(self._values.sum())

    def __getitem__(self, name: Any) -> float:
        return float(self._values[self._balance.find_parts(name)].sum())

    def __iter__(self) -> Iterator[str]:
        return iter(self._balance.outermost)

    def __len__(self) -> int:
        return len(self._balance.outermost)

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        largest = [k for k in np.argsort(-abs(self._values))[:5] if self._values[k]]
        shares = [f"{self._balance.paths[k] or 'itself'}: {self._values[k]:.6g}" for k in largest]
        details = (
            f"; {listing(shares, total=int(np.count_nonzero(self._values)))}" if shares else ""
        )
        return f"<{self.total:.6g} J{details}>"


class EnergyAudit:
    """Where the energy of a run came from and where it went, from `start` to `stop`, in joules.

    For each part, subsystem and pattern, as in `audit.dissipated["motor"]`:

        received + supplied = stored + dissipated − kept_as_heat + undeclared + error

    Attributes:
        received: The energy that came from other parts, through its connected ports.
        supplied: The energy from outside the model. It is negative if a source absorbs energy.
        stored: The energy that it holds at the end, less what it stores at the start.
        dissipated: The energy that was turned into heat.
        kept_as_heat: The share of that heat which went into the model's own thermal network.
        undeclared: The energy taken by parts that declare no store, loss or source.
        error: What is missing from the balance of the parts that do declare them.
        balance_error: What is missing from the balance of the whole model.
        relative_error: The sum of the sizes of all errors, as a share of the energy that has moved.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._balance = balance = EnergyBalance(ledger)
        self.start, self.stop = ledger.start, ledger.stop
        self.received, self.supplied = Energies(balance, "received"), Energies(balance, "supplied")
        self.stored, self.dissipated = Energies(balance, "stored"), Energies(balance, "dissipated")
        self.kept_as_heat = Energies(balance, "kept_as_heat")
        self.undeclared, self.error = Energies(balance, "undeclared"), Energies(balance, "error")
        self.balance_error, self.relative_error = balance.balance_error, balance.relative_error

    def to_pandas(self) -> Any:
        """Return a row for each part and subsystem. The row of a subsystem includes its parts."""
        pd = import_optional("pandas", "pandas", "to_pandas")
        rows = self._balance.group_rows()
        columns = {name: self._balance.sum_rows(name, rows) for name in self._balance.columns}
        return pd.DataFrame(columns, index=pd.Index(list(rows), name="part"))

    def plot(self, *, file: File = None, units: Units = None) -> Figure:
        """Draw the shares of the parts beside the totals over time, and save that if asked.

        `units` is a list such as `["kWh", "h"]`, or a dict with "energy" and "time".
        """
        (time, energy), balance = choose_energy_scales(units), self._balance
        figure, [(bars, history)] = create_panels(1, 2, (11, 4.6))
        _draw_shares(bars, balance, energy)
        _draw_history(history, balance, time, energy)
        error = f"{energy.convert(self.balance_error):.2g} {energy.unit}"
        return finish_figure(figure, f"{balance.title}: the balance is off by {error}", file)

    def __repr__(self) -> str:
        balance = self._balance
        rows = balance.choose_rows(_MAX_ROWS) | {"total": np.arange(len(balance.paths))}
        labels = ["part", *("  " * path.count(".") + path.rpartition(".")[2] for path in rows)]
        width = max(map(len, labels))
        lines = [f"  {label:<{width}}" for label in labels]
        for name in balance.shown_columns:
            cells = [balance.format_cell(name, value) for value in balance.sum_rows(name, rows)]
            for k, cell in enumerate([name.replace("_", " "), *cells]):
                lines[k] += f"{cell:>14}"
        title = f"Energy in J of {balance.title!r}, {self.start:g} to {self.stop:g} s:"
        return "\n".join([title, *lines, *balance.list_remarks()])


def balance_of(audit: EnergyAudit) -> EnergyBalance:
    """Return the data behind an audit, for the rest of the engine."""
    return audit._balance


def _format_amount(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    return format_with_prefix(rounded, unit) if unit == "J" else f"{rounded:g} {unit}"


def _draw_shares(panel: Axes, balance: EnergyBalance, energy: Scale) -> None:
    rows = balance.choose_rows(_MAX_BARS, depth=1)
    columns = [name for name in balance.shown_columns if name in _COLORS]
    values = energy.convert(np.array([balance.sum_rows(name, rows) for name in columns]))
    is_shown = abs(values) > 1e-7 * abs(values).max(initial=0)
    count = np.maximum(is_shown.sum(axis=0), 1)  # the bars of a part share its row
    places = np.arange(len(rows)) + 0.8 * ((np.cumsum(is_shown, axis=0) - 0.5) / count - 0.5)
    for name, y, own, shown in zip(columns, places, values, is_shown, strict=True):
        if shown.any():
            drawn = panel.barh(y[shown], own[shown], 0.75 / count[shown], color=_COLORS[name])
            drawn.set_label(name)
            labels = [_format_amount(value, energy.unit) for value in own[shown]]
            panel.bar_label(drawn, labels, padding=3, fontsize="small")
    panel.set_yticks(range(len(rows)), list(rows), parse_math=False)
    panel.axvline(0, color="k", lw=0.8)
    panel.use_sticky_edges = False
    panel.margins(x=0.2)
    panel.invert_yaxis()
    panel.set_xlabel(energy.label("energy"))
    if is_shown.any():
        panel.legend()


def _draw_history(panel: Axes, balance: EnergyBalance, time: Scale, energy: Scale) -> None:
    times = time.convert(balance.history[0])
    supplied, stored, dissipated, kept = energy.convert(balance.history[1:])
    for name, values in zip(_COLORS, (supplied, stored, dissipated), strict=False):
        width = 4 if name == "supplied" else 1.5  # another curve may lie right on it
        panel.plot(times, values, color=_COLORS[name], lw=width, label=name)
    if "kept_as_heat" in balance.shown_columns:
        panel.plot(times, kept, "--", color="C1", label="of that, kept as heat")
    panel.set(xlabel=time.label("time"), ylabel=energy.label("energy so far"))
    panel.margins(x=0.01)
    panel.grid(alpha=0.3)
    panel.legend()
