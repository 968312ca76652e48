"""`Result`, which a run returns, and `Snapshot`, its values at one time."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from acausal.compiler.flat.temperatures import Temperatures
from acausal.core.arrays import Floats, unwrap_scalar
from acausal.core.cards import MAX_ROWS, Card, Listing, unit_text
from acausal.core.errors import ModelError, counted, listing
from acausal.core.name_matching import match_paths
from acausal.frontends.python.translation.paths import find_paths, is_pattern
from acausal.io.saved_events import SavedEvents
from acausal.plotting.animation import Animation
from acausal.plotting.plots import File
from acausal.results.events import EventList, Violation
from acausal.results.series import Series, SeriesAccess, ValuesAtTime
from acausal.simulation.energy_audit.audit import EnergyAudit
from acausal.simulation.energy_audit.ledger import integrate_energies
from acausal.simulation.memory import describe_shortage
from acausal.simulation.program import Located
from acausal.simulation.program_paths import expand_path, find_unit, locate_path, locate_paths
from acausal.simulation.run_provenance import describe_provenance, find_tables_read
from acausal.simulation.settings import check_number, check_positive
from acausal.simulation.stepping.event_recording import tabulate_events
from acausal.simulation.stepping.recording import Recording, collect_event_values, compute_scenes

_CACHES = ("events", "final", "_temperatures")
_SAME_TIME = 1e-10  # of the time run
_ROUNDING = 1e-12  # of a range
_SUMMARY_SECONDS, _SUMMARY_RUNS = 5.0, 20  # a summary waits this long, plus this many runs' time


@dataclass(frozen=True)
class Stats:
    """The work that a run took.

    Attributes:
        seconds: The time that solving took, without compiling.
        steps, rejected_steps: The steps that were taken, and those that were rejected.
        events: The instants at which something switched or fired.
        residuals, jacobians, factorizations: How often each was computed.
        state_changes: How often other variables were chosen as the states.
    """

    solver: str = "bdf"
    """The method with which the run ended: "bdf" or "radau"."""
    seconds: float = 0.0
    steps: int = 0
    rejected_steps: int = 0
    events: int = 0
    residuals: int = 0
    jacobians: int = 0
    factorizations: int = 0
    state_changes: int = 0
    passes: int = 1
    """How often the run was made, which is once."""
    linear_solver: str = "builtin"
    """What factored the steps' matrices: "builtin", "cholmod", "klu", or "amd" for its order."""


class Result(Series):
    """`result["rotor.w"]` is an array over `result.t`, in SI units.

    Only the solver's unknowns are stored. Every other variable is computed when it is read.

    Attributes:
        stats: The work that the run took.
    """

    def __init__(
        self,
        recording: Recording,
        stats: Stats,
        violations: Sequence[Violation] = (),
        terminated: str | None = None,
    ) -> None:
        self._recording, self._t, self._title = recording, recording.t, recording.names.title
        self.stats = stats
        self.violations = list(violations)
        """When each part first failed an `ac.require`, with `.time`, `.source` and `.message`."""
        self.terminated = terminated
        """The message of the `ac.terminate` that ended the run, if one did."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHES}

    def __repr__(self) -> str:
        span = f", {self._t[0]:g} to {self._t[-1]:g} s" if len(self._t) else ""
        return f"<Result {self._title!r}: {len(self._t):,} times{span}, {self.stats.steps:,} steps>"

    @property
    def names(self) -> list[str]:
        """The paths of the variables that can be read."""
        names, outputs = self._recording.names, self._recording.outputs
        return [m.path for m in names.match("*")] if outputs is None else list(outputs)

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, model, values, options and data files of the run. `save` records it."""
        record = self._recording
        return describe_provenance(record.program.flat, record.p, record.settings)

    @functools.cached_property
    def events(self) -> EventList:
        """The events, each with `.time`, `.source`, `.before` and `.after`.

        A long run keeps only the first and the last ones.
        """
        record = self._recording
        return EventList(tabulate_events(record.log, record.program.flat), self._read_beside_event)

    @functools.cached_property  # IPython completes `result.final[` only if it is no property
    def final(self) -> Snapshot:
        """The values at the last time."""
        record = self._recording
        t = np.array([record.last_time])
        return self._new_snapshot(record.with_values(t, record.values[-1:], last=record.last))

    def at(self, t: object) -> Snapshot:
        """Return the values at one time. Between output times this runs the model again."""
        time, record = check_number(t, "t", "s"), self._recording
        start, rounding = record.settings.start, 4e-16 * abs(time)
        row = int(np.searchsorted(self._t, time + rounding, side="right")) - 1
        if row >= 0 and abs(self._t[row] - time) <= rounding:
            last = record.last if row == len(self._t) - 1 else None
            t, values = self._t[row : row + 1], record.values[row : row + 1]
            return self._new_snapshot(record.with_values(t, values, last=last))
        if not start <= time <= record.reached:
            raise ModelError(
                f"t = {time:g} s is outside the run, {start:g} to {record.reached:g} s."
            )
        return self._new_snapshot(record.repeat_until(time, record.kept))

    def energy(self, start: object = None, stop: object = None) -> EnergyAudit:
        """Return what each part has supplied, stored and dissipated, by default in the whole run.

        This runs the model again and integrates within its steps, so output times do not matter.
        """
        record = self._recording
        whole = record.settings.start, record.end
        first = whole[0] if start is None else check_number(start, "start", "s")
        last = whole[1] if stop is None else check_number(stop, "stop", "s")
        if not whole[0] <= first < last <= record.reached:
            raise ModelError(
                f"The audit from {first:g} to {last:g} s is not a stretch of the run, which goes "
                f"from {whole[0]:g} to {record.reached:g} s."
            )
        return EnergyAudit(integrate_energies(record, first, last))

    def animate(
        self,
        file: File = None,
        *,
        duration: float | None = None,
        fps: float = 25,
    ) -> Animation:
        """Show the mechanism in motion, and save that if asked. This runs the model again.

        `duration` is how many seconds it plays: by default as long as the run, within 3 to 10.
        """
        first, last = self._recording.settings.start, self._recording.end
        seconds = np.clip(last - first, 3, 10)
        if duration is not None:
            seconds = check_positive(duration, "duration", "s")
        rate = check_positive(fps, "fps", "1")
        times = np.linspace(first, last, max(2, round(seconds * rate) + 1))
        animation = Animation(self._title, times, compute_scenes(self._recording, times), rate)
        if file is not None:
            animation.save(file)
        return animation

    def _new_snapshot(self, recording: Recording) -> Snapshot:
        return Snapshot(Result(recording, self.stats))

    def _read_beside_event(self, row: int, side: int) -> Snapshot:
        return self._new_snapshot(self._recording.find_beside_event(row, side))

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if isinstance(name, str) and name in self._kept_paths:
            return [name], ()
        given, shape = find_paths(self._recording.names, name)
        paths = [path for each in given for path in self._match_kept(each)]
        return paths, (len(paths),) if is_pattern(self._recording.names, given[0]) else shape

    def _match_kept(self, path: str) -> list[str]:
        """Return the kept paths that a path or a pattern stands for. Parameters are always kept."""
        program, outputs = self._recording.program, self._recording.outputs
        if outputs is None:
            paths = expand_path(program, path)
        elif is_pattern(program.flat.names, path):
            paths = match_paths(path, outputs)
        else:
            paths = [path] if path in self._kept_paths or not locate_path(program, path)[0] else []
        if not paths:
            raise ModelError(
                f"{path!r} was not kept: outputs= names only {listing(outputs or [])}. Add it "
                "there, or leave outputs= out to keep everything."
            )
        return paths

    @functools.cached_property
    def _kept_paths(self) -> frozenset[str]:
        return frozenset(self._recording.outputs or ())

    def _values(self, paths: Sequence[str]) -> Floats:
        return _evaluate(self._recording, paths, self._t, self._recording.values)

    def _unit(self, path: str) -> str:
        return find_unit(self._recording.program, path) or ""

    def _default_paths(self) -> list[str]:
        program = self._recording.program
        if self._recording.outputs is not None or len(program.candidates) == 0:
            return super()._default_paths()
        return [program.path(place) for place in program.candidates[:12]]

    def _is_difference(self, path: str) -> bool | None:
        member = self._recording.names.member_at(path)
        return member and self._temperatures.is_difference(member)

    @functools.cached_property
    def _temperatures(self) -> Temperatures:
        return Temperatures(self._recording.program.flat, self._recording.p)

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents:
        record = self._recording
        table = tabulate_events(record.log, record.program.flat)
        outcome = self.terminated, list(map(asdict, self.violations))
        evaluate = functools.partial(_evaluate, record, paths)
        return SavedEvents(table, *outcome, *collect_event_values(record, len(paths), evaluate))

    def _input_files(self) -> list[str]:
        tables = find_tables_read(self._recording.program.flat, self._recording.p)
        return [table.facts.file.path for table in tables if table.facts.file]

    def _span(self) -> tuple[float, float]:
        return self._recording.settings.start, self._recording.reached

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        record = self._recording
        if start == stop:
            values = result_of(self.at(start))._values(paths)[:, 0]
            return values, values
        found, is_repeated = record.survey(_locate_series(record, paths), start, stop)
        lowest, highest = found[:2]
        # A repeated run differs by rounding, and chaos magnifies that. So the samples count too.
        margin = _SAME_TIME * (stop - record.settings.start)
        inside = slice(*self._t.searchsorted([start + margin, stop - margin]))
        if is_repeated and len(t := self._t[inside]):
            values = _evaluate(record, paths, t, record.values[inside])
            return np.minimum(lowest, values.min(axis=1)), np.maximum(highest, values.max(axis=1))
        return lowest, highest

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        if start == stop:
            return np.zeros(len(paths)), np.zeros(len(paths))
        found = self._recording.survey(_locate_series(self._recording, paths), start, stop)[0]
        return found[2], found[3]

    def _card(self) -> Card:
        record, stats, paths = self._recording, self.stats, self._default_paths()[:MAX_ROWS]
        span = f" from {self._t[0]:g} to {self._t[-1]:g} s" if len(self._t) else ""
        facts = [counted(len(self._t), "time") + span, counted(stats.steps, "step")]
        if stats.events:
            facts.append(counted(stats.events, "event"))
        if self.terminated:
            facts.append(f"ended by: {self.terminated}")
        columns = []
        if len(self._t) and paths:
            columns += list(_evaluate(record, paths, self._t[[0, -1]], record.values[[0, -1]]).T)
            if (extremes := find_summary_extremes(self, paths)) is not None:
                columns += list(extremes.T)
        rows = [
            [path, unit_text(self._unit(path)), *(f"{column[k]:.6g}" for column in columns)]
            for k, path in enumerate(paths)
        ]
        header = ("series", "unit", "first", "last", "least", "greatest")[: 2 + len(columns)]
        failed = [(f"{v.time:g} s", str(v.source), v.message) for v in self.violations]
        listings = [Listing(header, rows, _count_series(record))]
        listings.append(Listing(("time", "part", "unmet"), failed))
        return Card(self._title, ", ".join(facts), listings)

    def _ipython_key_completions_(self) -> list[str]:
        record = self._recording
        return record.names.list_completions() if record.outputs is None else self.names


class Snapshot(ValuesAtTime):
    """The values at one time `t`: a number for a path, an array for a pattern."""

    _series: Result

    def __init__(self, result: Result) -> None:
        super().__init__(result, recording_of(result).last_time)

    @property
    def provenance(self) -> dict[str, Any]:
        """The provenance of the run, or of the search for a steady state."""
        return self._series.provenance

    def __getitem__(self, name: Any) -> Any:
        return unwrap_scalar(self._series[name][..., 0])

    def _repr_html_(self) -> str | None:
        if type(self).__repr__ is not Snapshot.__repr__:  # a subclass has its own report
            return None
        record, series = recording_of(self), SeriesAccess(self._series)
        paths = series.default_paths()[:MAX_ROWS]
        rows = [(path, f"{self[path]:.7g}", unit_text(series.unit(path))) for path in paths]
        values = Listing(("name", "value", "unit"), rows, _count_series(record))
        return Card(series.title, f"at t = {self.t:g} s", [values]).html()


# The rest of the engine reaches a result through these functions, so users see no more members.
def result_of(source: Result | Snapshot) -> Result:
    """Return the result itself, or a snapshot as a result that has one time."""
    return source if isinstance(source, Result) else source._series


def recording_of(source: Result | Snapshot) -> Recording:
    return result_of(source)._recording


def find_summary_extremes(result: Result, paths: Sequence[str]) -> Floats | None:
    """Return a row of the lowest and highest value for each path, or None if that is slow.

    A variable that no step has to follow, such as a fast source, can make the survey far longer
    than the run. Nobody should wait for that without having asked for it.
    """
    if not paths:
        return np.empty((0, 2))
    record, (start, stop) = recording_of(result), result._span()
    max_seconds = _SUMMARY_SECONDS + _SUMMARY_RUNS * result.stats.seconds
    try:
        if start < stop:
            record.survey(_locate_series(record, paths), start, stop, max_seconds)
    except TimeoutError:
        return None
    extremes = np.column_stack(result._extremes(paths, start, stop))
    if len(record.t) == 0:
        return extremes
    # A speed that rises from rest should have a lowest value of 0, and not of -1e-19.
    first = _evaluate(record, paths, record.t[:1], record.values[:1])
    with np.errstate(invalid="ignore"):
        ranges = np.nan_to_num(np.diff(extremes), posinf=0)
        is_first = abs(extremes - first) < _ROUNDING * ranges
    return np.where(is_first, first, extremes)


def _evaluate(record: Recording, paths: Sequence[str], t: Floats, points: Floats) -> Floats:
    """Return a row for each path, from the kept places of the points at these times."""
    if reason := describe_shortage(len(paths), len(t)):
        raise ModelError(f"{reason} Name fewer series, or read them in parts.")
    located = _locate_series(record, paths)
    z = points[:, record.kept.searchsorted(located.reader.places)].T
    is_steady = record.settings.frozen_at is not None
    variables = located.reader.compute_values(record.p, t, z, is_steady=is_steady)
    if len(variables) == len(paths):
        return variables
    return located.merge(variables, record.p[located.parameters, None])


def _locate_series(record: Recording, paths: Sequence[str]) -> Located:
    located = locate_paths(record.program, paths)
    if len(located.parameters) and (is_table := record.p.is_table(located.parameters)).any():
        path = paths[np.flatnonzero(~located.is_variable)[is_table.argmax()]]
        raise ModelError(f"{path} holds a table, not a value over time.")
    return located


def _count_series(record: Recording) -> int:
    """Return the length of `Result.names` without making that list, which is slow if it is long."""
    if record.outputs is not None:
        return len(record.outputs)
    return int(record.names.map_variables(lambda info: bool(info.name), np.bool_).sum())
