"""`ac.sweep`: one model, run for many values of its parameters."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from acausal.analysis.arguments import find_slots, make_key
from acausal.analysis.outputs import ByName
from acausal.analysis.runs.cases import Cases, format_value, read_cases
from acausal.analysis.runs.run_set import RunSet
from acausal.analysis.runs.single_run import MEMORY_REMEDY
from acausal.analysis.runs.study import RunOutcome, Study
from acausal.analysis.sweeps.sweep_plot import plot_sweep
from acausal.core.arrays import Copied, Floats, Mask, floats, hand_out
from acausal.core.errors import (
    AcausalError,
    Interrupted,
    ModelError,
    collect_warnings,
    counted,
    import_optional,
    listing,
    warn,
)
from acausal.core.wording import format_table, format_title
from acausal.frontends.python.component import Component
from acausal.io import result_files as formats
from acausal.ir.names import name_entry
from acausal.plotting.plots import Figure, File
from acausal.plotting.scales import Units, choose_scales
from acausal.results.statistics import Statistics
from acausal.simulation.memory import describe_shortage
from acausal.simulation.model import Model, flat_of
from acausal.simulation.preparation import prepare
from acausal.simulation.run_provenance import (
    MAX_ENTRIES,
    describe_provenance,
    find_tables_read,
    list_file_hashes,
    to_json_value,
)
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table, get_piecewise

if TYPE_CHECKING:
    import pandas

_MAX_LINES, _MAX_COLUMNS, _MAX_FAILURES = 20, 6, 3
_MAX_FILLED_BYTES = 256e6  # for caching outputs over all of `t`
_MAX_PREPARED = 10  # runs that are tried for the provenance


def sweep(
    model: Component | Model,
    stop: object,
    values: Mapping[Any, Any] | Iterable[Mapping[Any, Any]],
    *,
    outputs: Any = None,
    executor: Any = None,
    **options: Any,
) -> Sweep:
    """Run a model for many values of parameters, inputs and "initial(path)", on all cores.

    Args:
        stop: A time, or "steady" for the steady state of each case.
        values: A list of values for each name, to run all combinations with the first name
            changing slowest; or a list of dicts, one for each run.
        outputs: The paths or patterns to keep. By default it is all variables.
        executor: One of `concurrent.futures`, or a Dask client. By default a thread for each core.
        options: Those of `simulate`, or of `steady_state`. They hold for all runs. By default
            the runs share the 501 even times, and as many more as it takes to resolve them all.

    Raises:
        ModelError: The model, a name or an option is wrong. A failed run raises nothing.
        Interrupted: Ctrl-C was pressed. Its `result` is the sweep so far.
    """
    study = Study(model, stop, options)
    cases = read_cases(study.names, values)
    _check_size(study, cases, 1)
    study.prepare(cases, outputs)
    _check_size(study, cases, len(study.outputs))
    runs = RunSet(study, cases, "run")
    # By output, run and time. The times that are added for the default are stored by `runs`.
    shape = len(study.outputs), len(cases), 1 if study.t is None else len(study.t)
    stored, final = np.full(shape, np.nan), np.full(shape[:2], np.nan)

    def store(run: int, outcome: RunOutcome) -> None:
        outcome.copy_into(stored[:, run], final[:, run])

    if not runs.run(executor, store):
        message = f"Stopped after {runs.describe_count(runs.is_done.sum())}; `.result` holds them."
        raise Interrupted(message, Sweep(runs, stored, final))
    runs.emit_warnings()
    if failures := runs.failures:
        warn(
            f"{runs.describe_count(len(failures))} failed, and have NaN where they have no values; "
            f"`.failures` has their errors. The first is {runs.describe_failure(min(failures))}"
        )
    return Sweep(runs, stored, final)


class Sweep(Statistics):
    """The result of `ac.sweep`. `runs["rotor.w"][k]` is run k over `t`, in SI units.

    For steady states it is a number. It is NaN from where a run failed or terminated.

    `max`, `mean` and their like give an array with the runs along the first axis. They are those of
    each run's solution, whatever the output times are. A run that terminates counts up to its end.
    One that has failed before `stop`, or ended before `start`, gives NaN. Unless both the times and
    the window are the default ones, they repeat the runs, once for each name and window.

    Attributes:
        t: The output times; None for steady states.
        cases: A sequence with the dict for `parameters=` of each run.
        shape: The number of values of each swept name.
    """

    t = Copied[Floats | None]()
    _title = "the runs"

    def __init__(self, runs: RunSet, values: Floats, final: Floats) -> None:
        self.t, self.cases, self.shape = runs.t, runs.cases, runs.cases.shape
        self._runs, self._study, self._outputs = runs, runs.study, runs.study.outputs
        self._values, self._final = values, final
        self._filled: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, name: Any) -> NDArray[Any]:
        """Return an output or a swept value, with the runs along the first axis."""
        if name in self.values and name not in self.final:
            return np.asarray(self.values[name])
        if self._study.is_steady:
            return self._stack(self._values[..., 0], name)
        rows, shape = self._outputs.select(name)
        if not shape:
            return hand_out(self._read(rows[0]))
        return self._read_many(rows).swapaxes(0, 1).reshape(len(self), *shape, -1)

    def __contains__(self, name: Any) -> bool:
        return name in self.final or name in self.values

    def _ipython_key_completions_(self) -> list[str]:
        return list(self.units)

    def __iter__(self) -> Any:
        return iter(self.names)

    @property
    def names(self) -> list[str]:
        """The paths of the outputs."""
        return list(self._outputs.paths)

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each output and swept name."""
        return ByName([*dict.fromkeys([*self.values, *self.names])], self._get_unit)

    @property
    def values(self) -> Mapping[Any, NDArray[Any]]:
        """The value of each swept name in each run."""
        labels = [target.label for target in self.cases.targets]
        return ByName(labels, lambda name: hand_out(self.cases.values(self._find_column(name))))

    @property
    def final(self) -> Mapping[Any, Floats]:
        """The last value of each output in each run, even if `ac.terminate` has ended it."""
        return ByName(self.names, lambda name: self._stack(self._final, name))

    @property
    def ends(self) -> Floats:
        """The time of each run's last value, or of its failure."""
        return hand_out(self._runs.ends)

    @property
    def ok(self) -> Mask:
        """True for each run that was done and did not fail."""
        return self._runs.is_done & ~self._runs.has_failed

    @property
    def failures(self) -> dict[int, Exception]:
        """The errors, by the number of the run."""
        return dict(self._runs.failures)

    @property
    def terminated(self) -> dict[int, str]:
        """The messages of `ac.terminate`, by the number of the run."""
        return dict(self._runs.terminated)

    @property
    def provenance(self) -> dict[str, Any] | None:
        """The provenance of the first valid run, with the values of all runs under "sweep"."""
        return _describe_sweep(self._runs)[0]

    def grid(self, name: Any) -> NDArray[Any]:
        """Return `runs[name]` with an axis for each swept name in place of the first axis."""
        values = self[name]
        return values.reshape(*self.shape, *values.shape[1:])

    def result(self, run: int) -> Any:
        """Repeat one run, and return its whole `Result` or its `OperatingPoint`."""
        return self._study.solve(self.cases[run])

    def plot(self, *names: Any, file: File = None, units: Units = None) -> Figure:
        """Draw a curve for each run, or steady states over a swept name, and save that if asked."""
        outputs, rows = self._outputs, self._outputs.select_for_plot(names)
        paths = [outputs.paths[row] for row in rows]
        values = [self._final[row] if self.t is None else self._read(row) for row in rows]
        time, scales = choose_scales(outputs.unit_source, paths, units, values.__getitem__)
        title = outputs.names.title
        if missing := len(self) - int(self.ok.sum()):
            title += f" ({missing:,} of {len(self):,} runs are incomplete)"
        return plot_sweep(self.cases, self.t, values, paths, [time, *scales], title, file)

    def to_pandas(self) -> pandas.DataFrame:
        """Return a row for each run, with its swept values, its final outputs and its error."""
        pd = import_optional("pandas", "pandas", "to_pandas")
        columns = {name: list(values) for name, values in {**self.values, **self.final}.items()}
        frame: pandas.DataFrame = pd.DataFrame(columns).rename_axis("run")
        errors = {run: str(error) for run, error in self.failures.items()}
        frame[self._make_unique("error")] = pd.Series(errors, dtype=object)
        frame.attrs["units"] = dict(self.units)
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.csv`, `.npz` or `.mat` file like that of a result, one run after another."""
        formats.check_writable(path)
        provenance, tables = _describe_sweep(self._runs)
        files = [each.facts.file.path for each in tables if each.facts.file]
        formats.check_is_no_input(path, files)
        per_run: dict[str, tuple[str, Any]] = {self._make_unique("run"): ("", np.arange(len(self)))}
        per_run |= self._list_swept_numbers()
        per_run[self._make_unique("ok")] = "", self.ok
        t = np.array([self._study.start]) if self.t is None else self.t
        stored = self._read_many(list(range(len(self._outputs))))
        repeated = np.repeat([values for _, values in per_run.values()], len(t), axis=1)
        values = np.vstack([repeated, stored.reshape(len(stored), -1)])
        units = [unit for unit, _ in per_run.values()] + self._outputs.units
        names = [*per_run, *self.names]
        columns = formats.SavedRun(np.tile(t, len(self)), names, units, values, provenance)
        formats.write(path, columns)

    def __repr__(self) -> str:
        record, failures = self._runs, self.failures
        title = self._outputs.names.title
        when = "In the steady state" if self.t is None else f"At t = {self.t[-1]:g} s"
        notes = [f"Failed: {record.describe_failure(k)}" for k in list(failures)[:_MAX_FAILURES]]
        counts = {
            "failed": len(failures),
            "terminated": len(self.terminated),
            "not done": len(self) - int(record.is_done.sum()),
        }
        told = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        heading = f"Sweep of {title!r}: {counted(len(self), 'run')}{told}. {when}:"
        return "\n".join([heading, *self._format_table(), *notes, *record.notes])

    def _span(self) -> tuple[float, float]:
        return self._runs.get_span()

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        rows, shape = self._outputs.select(name)
        return [self._outputs.paths[row] for row in rows], (len(self), *shape)

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        lowest, highest, _, _ = self._measure_whole_window(paths, start, stop)
        return lowest, highest

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        _, _, of_value, of_square = self._measure_whole_window(paths, start, stop)
        return of_value, of_square

    def _find_means(self, name: Any, start: object, stop: object) -> tuple[Floats, Floats]:
        """Return the means over time of the value and of its square, for each run.

        A run that has terminated is averaged over the time that it has lasted.
        """
        of_value, of_square = super()._find_means(name, start, stop)
        first, last = self._window(start, stop)
        durations = np.minimum(self._runs.find_ends(), last) - first
        factors = (last - first) / np.where(durations > 0, durations, np.nan)
        factors = factors.reshape(-1, *[1] * (of_value.ndim - 1))
        return of_value * factors, of_square * factors

    def _measure_whole_window(self, paths: Sequence[str], start: float, stop: float) -> Floats:
        """Measure like `RunSet.measure`, but give NaN for a run that failed before `stop`."""
        rows = [self._outputs.select(path)[0][0] for path in paths]
        is_cut = self._runs.has_failed & (self._runs.find_ends() < stop)
        return np.where(is_cut[:, None], np.nan, self._runs.measure(rows, start, stop))

    def _format_table(self) -> list[str]:
        rows, targets = self._outputs.shown[:_MAX_COLUMNS], self.cases.targets
        titles = [format_title(target.label, target.unit) for target in targets]
        titles += [format_title(self._outputs.paths[k], self._outputs.units[k]) for k in rows]
        lines, half = [["run", *titles, ""]], _MAX_LINES // 2
        for run in sorted({*range(len(self))[:half], *range(len(self))[-half:]}):
            case = self.cases[run]
            given = [format_value(case[t.key], "") if t.key in case else "" for t in targets]
            finals = ["" if np.isnan(x) else f"{x:.6g}" for x in self._final[rows, run]]
            lines.append([str(run), *given, *finals, self._describe_ending(run)])
        if len(self) > _MAX_LINES:
            lines.insert(half + 1, ["...", *[""] * len(titles), ""])
        return format_table(lines, ">" * (len(titles) + 1) + "<")

    def _describe_ending(self, run: int) -> str:
        when = "" if np.isnan(self.ends[run]) else f" at t = {self.ends[run]:.6g} s"
        if run in self.failures:
            return "failed" + when
        if run in self.terminated:
            return (self.terminated[run] or "terminated") + when
        return "" if self._runs.is_done[run] else "not done"

    def _read(self, row: int) -> Floats:
        """Return one output by run and time. `runs["x"][k]` in a loop must stay cheap."""
        if self._runs.shared is None:
            return floats(self._values[row])
        if (values := self._filled.get(row)) is None:
            values = self._read_many([row])[0]
            if values.nbytes * (len(self._filled) + 1) > _MAX_FILLED_BYTES:
                self._filled = {}
            self._filled[row] = values
        return values

    def _read_many(self, rows: list[int]) -> Floats:
        """Return outputs by run and time. The added times are filled in only here."""
        if (shared := self._runs.shared) is None:
            return self._values[rows]
        if reason := describe_shortage(len(rows) * len(self), len(shared.t)):
            raise ModelError(f"{reason} {MEMORY_REMEDY}")
        values = np.empty((len(rows), len(self), len(shared.t)))
        for run in range(len(self)):
            values[:, run] = shared.fill(run, rows, self._values[rows, run])
        return values

    def _stack(self, values: Floats, name: Any) -> Floats:
        rows, shape = self._outputs.select(name)
        if not shape:
            return hand_out(values[rows[0]])
        return values[rows].swapaxes(0, 1).reshape(len(self), *shape, *values.shape[2:])

    def _find_column(self, name: Any) -> int:
        key, targets = make_key(self._outputs.names, name), self.cases.targets
        for column, target in enumerate(targets):
            if key in (target.key, target.label):
                return column
        raise ModelError(f"{key!r} was not swept; these were: {listing(list(self.values))}.")

    def _get_unit(self, name: Any) -> str:
        if name in self.values:
            return self.cases.targets[self._find_column(name)].unit
        return self._outputs.get_unit(name)

    def _list_swept_numbers(self) -> dict[str, tuple[str, Any]]:
        """Return (unit, values) by swept name. A table or block is given by its position."""
        columns: dict[str, tuple[str, Any]] = {}
        for column, target in enumerate(self.cases.targets):
            values, label = self.cases.values(column), self._make_unique(target.label)
            if values.dtype == object:
                columns[label] = "", self.cases.locate(np.arange(len(self)))[column]
            elif target.label not in self._outputs.paths:
                for index in np.ndindex(values.shape[1:]):
                    columns[name_entry(label, index)] = target.unit, values[:, *index]
        return columns

    def _make_unique(self, name: str) -> str:
        return self._make_unique(name + "_") if name in self._outputs.paths else name


def _check_size(study: Study, cases: Cases, outputs: int) -> None:
    if reason := describe_shortage(outputs * len(cases), 1 if study.t is None else len(study.t)):
        raise ModelError(f"{reason} Name fewer outputs=, ask for fewer times=, or split the sweep.")


def _describe_sweep(runs: RunSet) -> tuple[dict[str, Any] | None, list[Piecewise]]:
    """Return the provenance and the tables of a sweep, from its first run with valid values."""
    study, cases = runs.study, runs.cases
    frozen_at = study.start if study.is_steady else None
    settings = study.settings.replace(times=None, frozen_at=frozen_at, linear_solver="auto")
    for number in np.argsort(~runs.is_done | runs.has_failed, kind="stable")[:_MAX_PREPARED]:
        given = study.build_arguments(cases[number])
        conditions = map(given.get, ("parameters", "inputs", "initial", "guess"))
        with contextlib.suppress(AcausalError), collect_warnings():
            run = prepare(copy.copy(study.model), settings, *conditions)
            break
    else:
        return None, []
    flat = flat_of(run.model)
    swept = [get_piecewise(table) for column in cases.columns for table in _find_tables(column)]
    tables = [*find_tables_read(flat, run.values), *swept]
    provenance = describe_provenance(flat, run.values, run.settings)
    if frozen := find_slots(flat.names, study.options.get("frozen"), "frozen"):
        provenance["solver"]["frozen"] = [flat.names.slot_path(slot) for slot in frozen]
    provenance["files"] = list_file_hashes(tables)
    values = {
        target.label: list(map(_to_json, column[:MAX_ENTRIES]))
        for target, column in zip(cases.targets, cases.columns, strict=True)
    }
    provenance["sweep"] = {"runs": len(cases), "described": int(number), "values": values}
    return provenance, tables


def _find_tables(value: Any) -> list[Table]:
    """Return the tables among swept values, including those inside blocks."""
    if isinstance(value, Component):
        value = list(value._settings.values())
    if isinstance(value, list | tuple):
        return [table for each in value for table in _find_tables(each)]
    return [value] if isinstance(value, Table) else []


def _to_json(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_to_json, value))
    if isinstance(value, Table):
        return to_json_value(get_piecewise(value))
    if isinstance(value, float):
        return to_json_value(value)
    return None if value is None else str(value)
