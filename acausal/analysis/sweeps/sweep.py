"""`ac.sweep`: one model, run for many values of its parameters."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from acausal.analysis.arguments import find_slots, make_key
from acausal.analysis.outputs import ByName
from acausal.analysis.runs.cases import Case, Cases, cases_from, shown
from acausal.analysis.runs.dispatch import run_all
from acausal.analysis.runs.run_set import Record, RunStatistics
from acausal.analysis.runs.study import Outcome, Study
from acausal.analysis.runs.tracing import MEMORY_REMEDY
from acausal.analysis.wording import format_title
from acausal.core.arrays import Copied, Floats, Indices, Mask, floats, hand_out, mask_of
from acausal.core.errors import (
    AcausalError,
    Interrupted,
    ModelError,
    collected_warnings,
    counted,
    listing,
    warn,
)
from acausal.frontends.python.component import Component
from acausal.io import result_files as formats
from acausal.ir.names import entry_name
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.simulation.memory import describe_shortage
from acausal.simulation.model import Model, flat_of
from acausal.simulation.preparation import Prepared, prepare
from acausal.simulation.run_provenance import (
    MAX_ENTRIES,
    describe_provenance,
    find_tables_read,
    list_file_hashes,
    to_json_value,
)
from acausal.simulation.settings import Settings, with_method
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_MOST_LINES, _MOST_COLUMNS, _MOST_FAILURES = 20, 6, 3
_MAX_FILLED_BYTES = 256e6  # of the outputs that were last read, which are kept over all of `t`
_MOST_TRIED = 10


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
    cases = cases_from(flat_of(study.model).names, values)
    _check_size(study, cases, 1)
    study.prepare(cases, outputs)
    _check_size(study, cases, len(study.outputs))
    runs = Sweep(study, cases)
    record = runs._record
    try:
        run_all(study, cases, executor, runs._keep)
    except KeyboardInterrupt:
        done = record.share(int(record.is_done.sum()))
        raise Interrupted(f"Stopped after {done}; `.result` holds them.", runs) from None
    finally:
        runs._finish()
    record.pass_warnings_on()
    if failures := record.failures:
        warn(
            f"{record.share(len(failures))} failed, and have NaN where they have no values; "
            f"`.failures` has their errors. The first is {record.failure(min(failures))}"
        )
    return runs


class Sweep:
    """What `ac.sweep` returns. `runs["rotor.w"][k]` is run k over `t`, in SI units.

    Of steady states it is a number. It is NaN from where a run failed or terminated.

    Attributes:
        t: The output times; None for steady states.
        cases: A sequence with the dict for `parameters=` of each run.
        shape: That of the grid: the number of values of each swept name.
    """

    t = Copied[Floats | None]()

    def __init__(self, study: Study, cases: Cases) -> None:
        self.t = study.t
        self.cases = cases
        self.shape = cases.shape
        self._study, self._outputs = study, study.outputs
        self._record = Record(study, cases, "run")
        self._final = np.full((len(study.outputs), len(cases)), np.nan)
        self._values = np.full((*self._final.shape, 1 if self.t is None else len(self.t)), np.nan)
        """By output, run and time, without the times that were added."""
        self._statistics = RunStatistics(study, cases, self._record)
        self._shared = study.share_times(len(cases))
        self._filled: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, name: Any) -> NDArray[Any]:
        """An output, with the runs along the first axis; or else a swept value for each run."""
        if name in self.values and name not in self.final:
            return np.asarray(self.values[name])
        if self._study.is_steady:
            return self._stacked(self._values[..., 0], name)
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
        return ByName([*dict.fromkeys([*self.values, *self.names])], self._unit)

    @property
    def values(self) -> Mapping[Any, NDArray[Any]]:
        """For each swept name, its value in each run."""
        labels = [target.label for target in self.cases.targets]
        return ByName(labels, lambda name: hand_out(self.cases.values(self._column(name))))

    @property
    def final(self) -> Mapping[Any, Floats]:
        """For each output, its last value in each run: also at an `ac.terminate`."""
        return ByName(self.names, lambda name: self._stacked(self._final, name))

    @property
    def ends(self) -> Floats:
        """The time of each run's last value, or of its failure."""
        return hand_out(self._record.ends)

    @property
    def ok(self) -> Mask:
        """Whether each run was done, and did not fail."""
        return self._record.is_done & ~mask_of(len(self), list(self.failures))

    @property
    def failures(self) -> dict[int, Exception]:
        """The errors, by the number of the run."""
        return self._record.failures

    @property
    def terminated(self) -> dict[int, str]:
        """The messages of `ac.terminate`, by the number of the run."""
        return self._record.terminated

    @property
    def provenance(self) -> dict[str, Any] | None:
        """That of the first run that has a start, and under "sweep" the values of all runs."""
        return sweep_provenance(self._study, self.cases, np.argsort(~self.ok, kind="stable"))

    def max(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the highest value of each run's solution, whatever the output times are.

        The arguments are those of `Result.max`. A run that terminates counts up to its end. One
        that has failed before `stop`, or ended before `start`, gives NaN. Unless both the times and
        the window are the default ones, this repeats the runs, once for each name and window.
        """
        return floats(self._statistics.max(name, start, stop))

    def min(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the lowest value of each run, in the way of `max`."""
        return floats(self._statistics.min(name, start, stop))

    def peak_to_peak(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the highest value of each run minus its lowest, in the way of `max`."""
        return floats(self._statistics.peak_to_peak(name, start, stop))

    def mean(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the mean over time of each run, in the way of `max`."""
        return floats(self._statistics.mean(name, start, stop))

    def rms(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the root of the mean square over time of each run, in the way of `max`."""
        return floats(self._statistics.rms(name, start, stop))

    def integral(self, name: Any, start: object = None, stop: object = None) -> Floats:
        """Return the integral over time of each run, in the way of `max`."""
        return floats(self._statistics.integral(name, start, stop))

    def grid(self, name: Any) -> NDArray[Any]:
        """Like `runs[name]`, with an axis for each swept name in place of the first."""
        values = self[name]
        return values.reshape(*self.shape, *values.shape[1:])

    def result(self, run: int) -> Any:
        """Repeat one run for its whole `Result`, or its `OperatingPoint`."""
        return self._study.solve(self.cases[run])

    @explain_misplaced_file
    def plot(
        self, *names: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Draw a curve for each run, or steady states over a swept name, and save that if asked."""
        from acausal.analysis.sweeps.sweep_plot import plot_sweep

        return plot_sweep(self, self._outputs.rows(names, 4), file, units)

    def to_pandas(self) -> pandas.DataFrame:
        """A line for each run, with its swept values, its final outputs and its error."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas") from error
        columns = {
            name: list(values) for name, values in [*self.values.items(), *self.final.items()]
        }
        frame = pandas.DataFrame(columns).rename_axis("run")
        errors = {run: str(error) for run, error in self.failures.items()}
        frame[self._unused("error")] = pandas.Series(errors, dtype=object)
        frame.attrs["units"] = dict(self.units)
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.csv`, `.npz` or `.mat` file like that of a result, one run after another."""
        formats.check_writable(path)
        runs = np.argsort(~self.ok, kind="stable")
        formats.check_is_no_input(path, find_input_files(self._study, self.cases, runs))
        per_run = {self._unused("run"): ("", np.arange(len(self))), **self._swept_numbers()}
        per_run[self._unused("ok")] = "", self.ok
        t = np.array([self._study.start]) if self.t is None else self.t
        stored = self._read_many(list(range(len(self._outputs))))
        repeated = np.repeat([values for _, values in per_run.values()], len(t), axis=1)
        values = np.vstack([repeated, stored.reshape(len(stored), -1)])
        units = [unit for unit, _ in per_run.values()] + self._outputs.units
        names = [*per_run, *self.names]
        columns = formats.SavedRun(np.tile(t, len(self)), names, units, values, self.provenance)
        formats.write(path, columns)

    def __repr__(self) -> str:
        record, failures = self._record, self.failures
        title = self._outputs.names.title
        when = "In the steady state" if self.t is None else f"At t = {self.t[-1]:g} s"
        notes = [f"Failed: {record.failure(run)}" for run in list(failures)[:_MOST_FAILURES]]
        counts = {
            "failed": len(failures),
            "terminated": len(self.terminated),
            "not done": len(self) - int(record.is_done.sum()),
        }
        told = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        heading = f"Sweep of {title!r}: {counted(len(self), 'run')}{told}. {when}:"
        return "\n".join([heading, *self._table(), *notes, *record.notes])

    def _table(self) -> list[str]:
        rows, targets = self._outputs.foremost[:_MOST_COLUMNS], self.cases.targets
        titles = [format_title(target.label, target.unit) for target in targets]
        lines = [["run", *titles, *map(self._outputs.title, rows), ""]]
        half = _MOST_LINES // 2
        for run in (
            range(len(self)) if len(self) <= _MOST_LINES else [*range(half), *range(-half, 0)]
        ):
            if run == -half:
                lines.append(["...", *[""] * (len(lines[0]) - 1)])
            case, number = self.cases[run], run % len(self)
            given = [shown(case[t.key], "") if t.key in case else "" for t in targets]
            finals = ["" if np.isnan(x) else f"{x:.6g}" for x in self._final[rows, run]]
            lines.append([str(number), *given, *finals, self._ending(number)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        widths[-1] = 0  # the endings are flush left
        return [("  " + "  ".join(map(str.rjust, line, widths))).rstrip() for line in lines]

    def _ending(self, run: int) -> str:
        when = "" if np.isnan(self.ends[run]) else f" at t = {self.ends[run]:.6g} s"
        if run in self.failures:
            return "failed" + when
        if run in self.terminated:
            return (self.terminated[run] or "terminated") + when
        return "" if self._record.is_done[run] else "not done"

    def _keep(self, run: int, outcome: Outcome) -> None:
        if outcome.values is not None:
            self._values[:, run, : outcome.values.shape[1]] = outcome.values
            if self._shared is not None and outcome.detail is not None:
                self._shared.keep(run, outcome.detail, outcome.values.shape[1])
                self._statistics.keep(run, outcome)
        if outcome.final is not None:
            self._final[:, run] = outcome.final
        self._record.note(run, outcome)

    def _finish(self) -> None:
        if self._shared is not None:
            self._shared.finish()
            self.t = self._shared.t
            self._shared = self._shared if self._shared.has_added else None

    def _read(self, row: int) -> Floats:
        """Return one output by run and time. `runs["x"][k]` in a loop must stay cheap."""
        if self._shared is None:
            return floats(self._values[row])
        if (values := self._filled.get(row)) is None:
            values = self._read_many([row])[0]
            if values.nbytes * (len(self._filled) + 1) > _MAX_FILLED_BYTES:
                self._filled = {}
            self._filled[row] = values
        return values

    def _read_many(self, rows: list[int]) -> Floats:
        """Return outputs by run and time. Runs with jumps at many times are large only here."""
        if (shared := self._shared) is None:
            return self._values[rows]
        if reason := describe_shortage(len(rows) * len(self), len(shared.t)):
            raise ModelError(f"{reason} {MEMORY_REMEDY}")
        values = np.empty((len(rows), len(self), len(shared.t)))
        for run in range(len(self)):
            values[:, run] = shared.fill(run, rows, self._values[rows, run])
        return values

    def _stacked(self, values: Floats, name: Any) -> Floats:
        rows, shape = self._outputs.select(name)
        if not shape:
            return hand_out(values[rows[0]])
        return values[rows].swapaxes(0, 1).reshape(len(self), *shape, *values.shape[2:])

    def _column(self, name: Any) -> int:
        key, targets = make_key(self._outputs.names, name), self.cases.targets
        for column, target in enumerate(targets):
            if key in (target.key, target.label):
                return column
        raise ModelError(f"{key!r} was not swept; these were: {listing(list(self.values))}.")

    def _unit(self, name: Any) -> str:
        if name in self.values:
            return self.cases.targets[self._column(name)].unit
        return self._outputs.units[self._outputs.select(name)[0][0]]

    def _swept_numbers(self) -> dict[str, tuple[str, Any]]:
        """With their units. A table or a block is given by its place in the list of values."""
        columns: dict[str, tuple[str, Any]] = {}
        for column, target in enumerate(self.cases.targets):
            values, label = self.cases.values(column), self._unused(target.label)
            if values.dtype == object:
                columns[label] = "", self.cases.places(np.arange(len(self)))[column]
            elif target.label not in self._outputs.paths:
                for index in np.ndindex(values.shape[1:]):
                    columns[entry_name(label, index)] = target.unit, values[:, *index]
        return columns

    def _unused(self, name: str) -> str:
        return self._unused(name + "_") if name in self._outputs.paths else name


def _check_size(study: Study, cases: Cases, outputs: int) -> None:
    if reason := describe_shortage(outputs * len(cases), 1 if study.t is None else len(study.t)):
        raise ModelError(f"{reason} Name fewer outputs=, ask for fewer times=, or split the sweep.")


def sweep_provenance(study: Study, cases: Cases, runs: Indices) -> dict[str, Any] | None:
    """From the first of these runs whose values the model takes. It is not run again."""
    found = _prepare_first(study, cases, runs)
    return _described(study, cases, *found) if found else None


def find_input_files(study: Study, cases: Cases, runs: Indices) -> list[str]:
    """Return the paths of the files from which the tables of a sweep were read."""
    found = _prepare_first(study, cases, runs)
    tables = _collect_tables(cases, found[1]) if found else []
    return [table.facts.file.path for table in tables if table.facts.file]


def _prepare_first(study: Study, cases: Cases, runs: Indices) -> tuple[int, Prepared] | None:
    for number in runs[:_MOST_TRIED].tolist():
        with contextlib.suppress(AcausalError), collected_warnings():
            return number, _prepared(study, cases[number])
    return None


def _collect_tables(cases: Cases, run: Prepared) -> list[Piecewise]:
    swept = [table._piecewise for column in cases.columns for table in _tables_in(column)]
    return [*find_tables_read(flat_of(run.model), run.values), *swept]


def _described(study: Study, cases: Cases, number: int, run: Prepared) -> dict[str, Any]:
    flat = flat_of(run.model)
    provenance = describe_provenance(flat, run.values, run.settings)
    if frozen := find_slots(flat.names, study.options.get("frozen"), "frozen"):
        provenance["solver"]["frozen"] = [flat.names.slot_path(slot) for slot in frozen]
    provenance["files"] = list_file_hashes(_collect_tables(cases, run))
    values = {
        target.label: list(map(_plain, column[:MAX_ENTRIES]))
        for target, column in zip(cases.targets, cases.columns, strict=True)
    }
    return provenance | {"sweep": {"runs": len(cases), "described": number, "values": values}}


def _prepared(study: Study, case: Case) -> Prepared:
    given = study.arguments(case)
    settings = Settings(study.start, study.start if study.is_steady else float(study.stop), None)
    settings = settings.replace(frozen_at=study.start if study.is_steady else None)
    method = given.get("solver", "auto"), study.rtol, given.get("atol"), given.get("max_step")
    conditions = map(given.get, ("parameters", "inputs", "initial", "guess"))
    return prepare(copy.copy(study.model), with_method(settings, *method), *conditions)


def _tables_in(value: Any) -> list[Table]:
    """Also those that a block holds."""
    if isinstance(value, Component):
        value = list(value._settings.values())
    if isinstance(value, list | tuple):
        return [table for each in value for table in _tables_in(each)]
    return [value] if isinstance(value, Table) else []


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    if isinstance(value, Table):
        return to_json_value(value._piecewise.handle)
    return (
        to_json_value(value) if isinstance(value, float) else None if value is None else str(value)
    )
