"""`LinearModel`: the state-space matrices that `ac.linearize` returns."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from acausal.analysis.dynamics.delay_systems import DelaySystem
from acausal.analysis.dynamics.linear_plots import plot_linear
from acausal.analysis.dynamics.poles import (
    Complexes,
    Mode,
    Stability,
    compute_poles,
    compute_spectrum,
    format_modes,
    judge_stability,
    list_modes,
)
from acausal.analysis.dynamics.transfer_functions import TransferFunction, choose_frequencies
from acausal.analysis.dynamics.zeros import (
    SystemMatrices,
    compute_transmission_zeros,
    factor_channel,
)
from acausal.analysis.linear.frequency_responses import (
    FrequencyResponse,
    collect_bode_curves,
    find_signal,
    read_frequencies,
)
from acausal.core.arrays import Floats, floats
from acausal.core.errors import (
    AcausalError,
    DataError,
    ModelError,
    counted,
    import_optional,
    listing,
)
from acausal.core.wording import format_amount, format_ratio_unit, format_table
from acausal.io.result_files import Provenance, pack_provenance, write_archive
from acausal.ir.names import Names
from acausal.plotting.plots import Figure, File

_FORMAT_KEY, _FORMAT_VERSION = "acausal_linear_format", 1
_MAX_PRINTED = 6  # rows or columns of a matrix
_MAX_STATES_FOR_REPORT = 1_500  # a report should not take minutes


class LinearModel:
    """The result of `ac.linearize`: dx/dt = A·x + B·u and y = C·x + D·u, in SI units.

    Attributes:
        A: The state matrix. All four matrices are for small departures from the point.
        B: The input matrix.
        C: The output matrix.
        D: The feedthrough matrix.
        states: The paths of the states, in the order of the matrices; `inputs` and `outputs` too.
        x0: The states at the point; `u0` and `y0` are the inputs and outputs.
        t: The time of the point.
        rates: dx/dt at the point, or None if that is at rest.
        units: The SI unit of each path.
        title: The system's name.
        notes: What the matrices leave out, in words.
        provenance: What it was made from, as for a `Result`; None for a black box.
    """

    def __init__(
        self,
        A: Any,
        B: Any,
        C: Any,
        D: Any,
        *,
        states: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        x0: Any,
        u0: Any,
        y0: Any,
        units: Mapping[str, str],
        title: str = "",
        t: float = 0.0,
        rates: Any = None,
        notes: Sequence[str] = (),
        names: Names | None = None,
        provenance: Provenance | None = None,
        delayed: DelaySystem | None = None,
        stability: Stability | None = None,
    ) -> None:
        self.states, self.inputs, self.outputs = list(states), list(inputs), list(outputs)
        self.A = _check_matrix("A", A, states, states)
        self.B = _check_matrix("B", B, states, inputs)
        self.C = _check_matrix("C", C, outputs, states)
        self.D = _check_matrix("D", D, outputs, inputs)
        self.x0, self.u0, self.y0 = floats(x0), floats(u0), floats(y0)
        self.rates = None if rates is None else floats(rates)
        self.units, self.title, self.t, self.notes = dict(units), title, t, tuple(notes)
        self._names, self.provenance = names, provenance
        self._delayed = delayed
        """The exact system, if the matrices only approximate its delays."""
        self._stability = stability
        """The verdict, if the poles of A do not give it."""

    def poles(self) -> Complexes:
        """Return all eigenvalues of A in 1/s, slowest first."""
        return compute_poles(self.A)

    def modes(self) -> list[Mode]:
        """Return each real pole or pair, with its natural frequency, damping and time constant."""
        return list_modes(compute_spectrum(self.A), self.states)

    @property
    def stability(self) -> Stability:
        """The verdict: "stable" if small disturbances decay, "marginal", or "unstable".

        It is "unknown" where that cannot be decided, as for a loop through a sampled part.
        """
        return self._stability or judge_stability(self.poles())

    def zeros(self, input: Any = None, output: Any = None) -> Complexes:
        """Return the finite transmission zeros in 1/s, of all channels or of those named."""
        rows, columns = self._select(input, output)
        return compute_transmission_zeros(self._matrices().select_channels(rows, columns))

    def transfer_function(self, input: Any = None, output: Any = None) -> TransferFunction:
        """Return the transfer function of one channel. A sole input or output needs no name."""
        rows, columns = self._select(input, output)
        if len(rows) > 1 or len(columns) > 1:
            kind, paths = ("input", self.inputs) if len(columns) > 1 else ("output", self.outputs)
            raise ModelError(
                f"A transfer function has one {kind}. Give {kind}= one of {listing(paths)}."
            )
        source, target = self.inputs[columns[0]], self.outputs[rows[0]]
        unit = format_ratio_unit(self.units.get(target, ""), self.units.get(source, ""))
        factors = factor_channel(self._matrices().select_channels(rows, columns))
        return TransferFunction(factors, source, target, unit)

    def frequency_response(self, hertz: Any = None) -> FrequencyResponse:
        """Return the response at frequencies in Hz. By default they span the poles and zeros."""
        self._select(None, None)
        system = self._matrices().drop_unconnected()
        hertz = choose_frequencies(system) if hertz is None else read_frequencies(hertz)
        matrices, seconds = self._delayed or (system, np.zeros(0))
        exact = DelaySystem(matrices.drop_unconnected(), seconds)
        return FrequencyResponse(
            hertz,
            exact.compute_gains(1j * math.tau * hertz),
            inputs=self.inputs,
            outputs=self.outputs,
            units=self.units,
            title=self.title,
            notes=self.notes,
            names=self._names,
            transfer=exact.make_continuous(),
        )

    def to_scipy(self) -> Any:
        """Return the same model as a `scipy.signal.StateSpace`."""
        self._select(None, None)
        return scipy.signal.StateSpace(*(matrix.copy() for matrix in self._matrices()))

    def to_control(self) -> Any:
        """Return a python-control `StateSpace`. It allows no dots, so `rotor.w` is `rotor_w`."""
        control = import_optional("control", "control", "to_control", AcausalError)
        self._select(None, None)
        signals = {f"{kind}s": _make_identifiers(paths) for kind, paths in self._list_signals()}
        name = _make_identifiers([self.title])[0] or None
        return control.ss(
            *self._matrices(), **signals, name=name, dt=0, remove_useless_states=False
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the matrices, the point, and the names with their units, as .npz or .mat."""
        if Path(path).suffix.lower() not in (".npz", ".mat"):
            raise DataError(f"{path}: the name of a linear model must end in .npz or .mat.")
        arrays: dict[str, Any] = {_FORMAT_KEY: _FORMAT_VERSION, **self._matrices()._asdict()}
        rates = np.zeros(len(self.states)) if self.rates is None else self.rates
        arrays |= {"x0": self.x0, "u0": self.u0, "y0": self.y0, "rates": rates, "t": self.t}
        for kind, paths in self._list_signals():
            arrays[f"{kind}s"] = paths
            arrays[f"{kind}_units"] = [self.units.get(each, "") for each in paths]
        write_archive(path, arrays | pack_provenance(self.provenance), oned_as="column")

    def plot(self, *, file: File = None) -> Figure:
        """Draw the poles and zeros beside the Bode diagram, and save that if asked."""
        bode = collect_bode_curves(self.frequency_response()) if self.D.size else None
        return self._plot(bode, file)

    def plot_bode(self, *, file: File = None, hertz: Any = None) -> Figure:
        """Draw the Bode diagram, and save it if asked. `hertz` is as for `frequency_response`."""
        return self.frequency_response(hertz).plot(file=file)

    def plot_poles(self, *, file: File = None) -> Figure:
        """Draw the poles and the transmission zeros in the complex plane."""
        return self._plot(None, file)

    def _plot(self, bode: Any, file: File) -> Figure:
        poles, zeros = self.poles(), None
        with contextlib.suppress(ModelError):  # rounding may hide the zeros
            zeros = self.zeros() if self.D.size else poles[:0]
        return plot_linear((poles, zeros), bode, self.title, file)

    def _matrices(self) -> SystemMatrices:
        return SystemMatrices(self.A, self.B, self.C, self.D)

    def _list_signals(self) -> list[tuple[str, list[str]]]:
        return [("state", self.states), ("input", self.inputs), ("output", self.outputs)]

    def _select(self, input: Any, output: Any) -> tuple[list[int], list[int]]:
        """Return the rows and columns of D for these names. Raise an error if there are none."""
        found = []
        for kind, name, paths in (("input", input, self.inputs), ("output", output, self.outputs)):
            if not paths:
                raise ModelError(
                    f"This linear model has no {kind}. Name one in {kind}s= of ac.linearize."
                )
            every = list(range(len(paths)))
            found.append(every if name is None else [find_signal(name, paths, kind, self._names)])
        return found[1], found[0]

    def __repr__(self) -> str:
        sizes = ", ".join(counted(len(paths), kind) for kind, paths in self._list_signals())
        point = "at rest" if self.rates is None else f"at t = {self.t:g} s, not at rest"
        title = f" of {self.title}" if self.title else ""
        lines = [f"Linear model{title} {point}: {sizes}"]
        points = self.x0, self.u0, self.y0
        for (kind, paths), values in zip(self._list_signals(), points, strict=True):
            shown = zip(paths[:_MAX_PRINTED], values, strict=False)
            texts = [f"{path} = {format_amount(x, self.units.get(path, ''))}" for path, x in shown]
            lines += [f"  {kind + 's:':9}{listing(texts, total=len(paths))}"] if paths else []
        return "\n".join([*lines, *self._format_matrices(), *self._format_poles(), *self.notes])

    def _format_matrices(self) -> list[str]:
        columns = [*self.states, *self.inputs]
        labels = [*(f"der({path})" for path in self.states), *self.outputs]
        if not labels or not columns or max(len(labels), len(columns)) > _MAX_PRINTED:
            return []
        whole = np.block([[self.A, self.B], [self.C, self.D]]) + 0.0
        cells = [[f"{entry:.6g}" for entry in row] for row in whole]
        rows = [[label, *row] for label, row in zip(labels, cells, strict=True)]
        return ["[A B; C D]:", *format_table([["", *columns], *rows], "<" + ">" * len(columns))]

    def _format_poles(self) -> list[str]:
        if not 0 < len(self.states) <= _MAX_STATES_FOR_REPORT:
            return []
        found = compute_spectrum(self.A)
        stability = self._stability or judge_stability(found.values)
        return [f"Poles ({stability}):", *format_modes(list_modes(found, self.states))]


def _check_matrix(name: str, given: Any, rows: Sequence[str], columns: Sequence[str]) -> Floats:
    matrix, shape = floats(given), (len(rows), len(columns))
    is_misshapen = matrix.size and matrix.ndim == 2 and matrix.shape != shape
    if is_misshapen or matrix.size != math.prod(shape):
        raise ModelError(f"{name} has the shape {matrix.shape}, but the names need {shape}.")
    matrix = matrix.reshape(shape)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ModelError(
            f"The slope of {rows[row]} against {columns[column]} in {name} is not finite. "
            "Linearise at another point."
        )
    return matrix


def _make_identifiers(paths: list[str]) -> list[str]:
    """Return distinct names of letters, digits and underscores."""
    labels: dict[str, None] = {}
    for path in paths:
        label = re.sub(r"\W+", "_", path.rstrip(")]"))
        while label in labels:
            label += "_"
        labels[label] = None
    return list(labels)
