"""`EnergyAudit`, which `result.energy()` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.core.errors import listing
from acausal.plotting.scales import Units
from acausal.simulation.energy_audit.energy_balance import EnergyBalance
from acausal.simulation.energy_audit.ledger import Ledger

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_ROWS = 40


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
        stored: The energy that it holds at the end, less what it held at the start.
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
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas") from error

        rows = self._balance.group_rows()
        columns = {name: self._balance.sum_rows(name, rows) for name in self._balance.columns}
        return pd.DataFrame(columns, index=pd.Index(list(rows), name="part"))

    def plot(self, *, file: str | os.PathLike[str] | None = None, units: Units = None) -> Figure:
        """Draw the shares of the parts beside the totals over time, and save that if asked.

        `units` is a list such as `["kWh", "h"]`, or a dict with "energy" and "time".
        """
        from acausal.simulation.energy_audit.audit_plot import plot_energy

        return plot_energy(self._balance, file, units)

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
