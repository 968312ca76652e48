"""The result of a run."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.compiler.flat.temperatures import Temperatures
from acausal.core.arrays import Floats, Indices, indices
from acausal.core.cards import MOST_ROWS, Card, Listing, unit_text
from acausal.core.errors import ModelError, counted, listing
from acausal.core.names import pattern_expression
from acausal.frontends.python.translation.paths import is_pattern, paths_of, slot_unit
from acausal.io.events import SavedEvents
from acausal.results.events import EventList, Violation
from acausal.results.series import Series, ValuesAtTime
from acausal.simulation.delay_history import History
from acausal.simulation.energy_audit.audit import EnergyAudit
from acausal.simulation.energy_audit.ledger import integrated
from acausal.simulation.memory import describe_shortage
from acausal.simulation.paths import expand_path, locate, reading
from acausal.simulation.run_provenance import describe_provenance, find_tables_read
from acausal.simulation.settings import check_number, check_positive
from acausal.simulation.stepping.event_recording import tabulate_events
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.recording import Recording, Stats
from acausal.simulation.stepping.replays import collect_event_values, compute_scenes
from acausal.simulation.stepping.surveyed_runs import Statistics, roots_of, survey_again
from acausal.tables.piecewise import is_handle

if TYPE_CHECKING:
    from acausal.plotting.animation import Animation

_CACHES = ("events", "final", "_temperatures")
_SAME_TIME = 1e-10  # of the time run
_ROUNDING = 1e-12  # of a range
_MAX_SURVEYS = 32  # that a result remembers
_SUMMARY_SECONDS, _SUMMARY_RUNS = 5.0, 20  # a summary waits this long, plus this many runs' time


class Result(Series):
    """`result["rotor.w"]` is an array over `result.t`, in SI units.

    Only the solver's unknowns are stored. Every other variable is computed when it is read.

    Attributes:
        stats: The work that the run took.
    """

    def __init__(
        self,
        t: Floats,
        recording: Recording,
        stats: Stats,
        violations: Sequence[Violation] = (),
        terminated: str | None = None,
    ) -> None:
        self._t = t
        self.stats = stats
        self.violations = list(violations)
        """When each part first failed an `ac.require`, with `.time`, `.source` and `.message`."""
        self.terminated = terminated
        """The message of the `ac.terminate` that ended the run, if one did."""
        self._warnings: list[str] = []
        self._failure: str | None = None
        """Why the run could not go on, if this is the run so far."""
        self._surveys: list[Statistics] = []
        """The extremes and integrals that are known, each for some variables and one window."""
        self._recording = recording
        self._names = recording.program.flat.names
        self._title = self._names.title

    @property
    def names(self) -> list[str]:
        """The paths of the variables that can be read."""
        outputs = self._recording.outputs
        return [m.path for m in self._names.matching("*")] if outputs is None else list(outputs)

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, model, values, options and data files of the run. `save` records it."""
        record = self._recording
        return describe_provenance(record.program.flat, record.p, record.settings)

    @functools.cached_property
    def events(self) -> EventList:
        """Each with `.time`, `.source`, `.before` and `.after`. A long run keeps both ends."""
        record = self._recording
        return EventList(tabulate_events(record.log, record.program.flat), self._beside_event)

    def _saved_events(self, paths: Sequence[str]) -> SavedEvents:
        record = self._recording
        table = tabulate_events(record.log, record.program.flat)
        outcome = self.terminated, list(map(asdict, self.violations))
        if record.log is None:
            return SavedEvents(table, *outcome, indices([]), np.empty((0, 2, len(paths))))

        def evaluate(times: Floats, points: Floats) -> Floats:
            return Result(times, replace(record, values=points), self.stats)._values(paths)

        # Someone who has stopped a run with Ctrl-C does not want to wait for it again.
        run = record.program, record.p, record.settings, record.kept
        replay = functools.partial(Integration, *run) if record.is_complete else None
        found = collect_event_values(record.log, len(paths), len(self._t), evaluate, replay)
        return SavedEvents(table, *outcome, *found)

    def _input_files(self) -> list[str]:
        tables = find_tables_read(self._recording.program.flat, self._recording.p)
        return [table.facts.file.path for table in tables if table.facts.file]

    def _beside_event(self, line: int, side: int) -> Snapshot:
        record, log = self._recording, self._recording.log
        assert log is not None
        number, time = int(log.numbers[line]), float(log.times[line])
        if not log.shows(number):
            run = record.program, record.p, record.settings, record.kept
            log.show(Integration(*run, first_shown=number).replayed_events())
        values = log.values[number - log.first_shown, side, None]
        recording = replace(record, values=values, last=None, log=None)
        return Snapshot(Result(np.array([time]), recording, self.stats))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHES}

    @functools.cached_property  # IPython completes `result.final[` only if it is no property
    def final(self) -> Snapshot:
        """The values at the last time."""
        if len(self._t) == 0:
            raise ModelError("The result is empty: the run ended before its first output time.")
        return self._snapshot(len(self._t) - 1)

    def at(self, t: object) -> Snapshot:
        """The values at one time. Between output times this runs the model again, up to `t`."""
        time, record = check_number(t, "t", "s"), self._recording
        start, slack = record.settings.start, 4e-16 * abs(time)
        line = int(np.searchsorted(self._t, time + slack, side="right")) - 1
        if line >= 0 and abs(self._t[line] - time) <= slack:
            return self._snapshot(line)
        if not start <= time <= record.reached:
            raise ModelError(
                f"t = {time:g} s is outside the run, {start:g} to {record.reached:g} s."
            )
        return Snapshot(self._again(time, record.kept))

    def energy(self, start: object = None, stop: object = None) -> EnergyAudit:
        """What each part has supplied, stored and dissipated, by default over the whole run.

        This runs the model again and integrates within its steps, so output times do not matter.
        """
        record = self._recording
        whole = record.settings.start, self._end
        first = whole[0] if start is None else check_number(start, "start", "s")
        last = whole[1] if stop is None else check_number(stop, "stop", "s")
        if not whole[0] <= first < last <= record.reached:
            raise ModelError(
                f"The audit from {first:g} to {last:g} s is not a stretch of the run, which goes "
                f"from {whole[0]:g} to {record.reached:g} s."
            )
        return EnergyAudit(record.program.flat, integrated(record, first, last), first, last)

    def animate(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        duration: float | None = None,
        fps: float = 25,
    ) -> Animation:
        """Show the mechanism in motion, and save that if asked. This runs the model again.

        `duration` is how many seconds it plays: by default as long as the run, within 3 to 10.
        """
        from acausal.plotting.animation import Animation

        first, last = self._recording.settings.start, self._end
        seconds = (
            np.clip(last - first, 3, 10)
            if duration is None
            else check_positive(duration, "duration", "s")
        )
        rate = check_positive(fps, "fps", "1")
        times = np.linspace(first, last, max(2, round(seconds * rate) + 1))
        film = Animation(self._title, times, compute_scenes(self._recording, times), rate)
        if file is not None:
            film.save(file)
        return film

    def _span(self) -> tuple[float, float]:
        return self._recording.settings.start, self._recording.reached

    def _extremes(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        if start == stop:
            values = self.at(start)._result._values(paths)[:, 0]
            return values, values
        statistics, lines, scales, offsets = self._survey(paths, start, stop)
        lowest, highest = statistics.compute_extremes(lines, scales, offsets)
        # A repeated run differs by rounding, and chaos magnifies that. The samples still count.
        margin = _SAME_TIME * (stop - self._recording.settings.start)
        inside = slice(*self._t.searchsorted([start + margin, stop - margin]))
        if statistics.is_repeated and len(t := self._t[inside]):
            recording = replace(self._recording, values=self._recording.values[inside])
            values = Result(t, recording, self.stats)._values(paths)
            return np.minimum(lowest, values.min(axis=1)), np.maximum(highest, values.max(axis=1))
        return lowest, highest

    def _extremes_for_summary(self, paths: Sequence[str]) -> Floats | None:
        """Return a row of the lowest and highest value for each path, or None if that is slow.

        A variable that no step has to follow, such as a fast source, can make the survey far
        longer than the run. Nobody should wait for that without having asked for it.
        """
        if not paths:
            return np.empty((0, 2))
        start, stop = self._span()
        max_seconds = _SUMMARY_SECONDS + _SUMMARY_RUNS * self.stats.seconds
        try:
            if start < stop:
                self._survey(paths, start, stop, max_seconds)
        except TimeoutError:
            return None
        extremes = np.column_stack(self._extremes(paths, start, stop))
        if len(self._t) == 0:
            return extremes
        # A speed that rises from rest should have a lowest value of 0, and not of -1e-19.
        first = self._snapshot(0)._result._values(paths)
        with np.errstate(invalid="ignore"):
            ranges = np.nan_to_num(np.diff(extremes), posinf=0)
            is_first = abs(extremes - first) < _ROUNDING * ranges
        return np.where(is_first, first, extremes)

    def _integrals(self, paths: Sequence[str], start: float, stop: float) -> tuple[Floats, Floats]:
        if start == stop:
            return np.zeros(len(paths)), np.zeros(len(paths))
        statistics, lines, scales, offsets = self._survey(paths, start, stop)
        return statistics.compute_integrals(lines, scales, offsets)

    def _survey(
        self, paths: Sequence[str], start: float, stop: float, max_seconds: float = np.inf
    ) -> tuple[Statistics, Indices, Floats, Floats]:
        """Return statistics that cover the paths. Each path is `scale * line + offset` of them."""
        record = self._recording
        found = reading(record.program, paths)[0]
        _refuse_tables(paths, found, record.p)
        roots, scales, offsets = roots_of(record.program, record.p, found)
        known = (each for each in self._surveys if each.covers(roots, start, stop))
        statistics = next(known, None)
        if statistics is None:
            statistics = survey_again(record, roots, start, stop, max_seconds)
            self._surveys = [*self._surveys[:1], *self._surveys[1:][-_MAX_SURVEYS:], statistics]
        return statistics, statistics.roots.searchsorted(roots), scales, offsets

    @property
    def _end(self) -> float:
        """Up to here the run can be repeated."""
        return self._recording.reached if self._recording.is_complete else self.final.t

    def _again(self, time: float, kept: Indices, lookback: float = 0.0) -> Result:
        """Repeat the run up to `time`. Its delays keep at least the last `lookback` seconds."""
        record = self._recording
        settings = record.settings.replace(times=np.array([time]))
        integration = Integration(record.program, record.p, settings, kept)
        if integration.problem.has_delays:
            delays = integration.problem.delays
            delays.kept_from = time - max(lookback, delays.seconds.max())
        integration.complete(is_enough=lambda: integration.run.output.count > 0)
        (times, values), history = integration.recorded(), integration.delay_history()
        record = replace(record, kept=kept, values=values, last=None, log=None, history=history)
        return Result(times, record, self.stats)

    def _delay_history(self, lookback: float) -> History:
        """Return a history of the delays that covers the last `lookback` seconds, if any can."""
        time, history = self.final.t, self._recording.history
        if history is None or history.known_from > time - lookback:
            history = self._again(time, indices([]), lookback)._recording.history
            self._recording = replace(self._recording, history=history)
        assert history is not None
        return history

    def _last_point(self) -> Floats:
        record, everything = self._recording, self._recording.program.all_places
        if record.last is not None:
            return record.last
        is_whole = len(record.kept) == len(everything)
        whole = record if is_whole else self._again(self.final.t, everything)._recording
        point = np.zeros(everything.max(initial=0) + 1)
        point[everything] = whole.values[-1]
        self._recording = replace(record, last=point)
        return point

    def __repr__(self) -> str:
        span = f", {self._t[0]:g} to {self._t[-1]:g} s" if len(self._t) else ""
        return f"<Result {self._title!r}: {len(self._t):,} times{span}, {self.stats.steps:,} steps>"

    def _card(self) -> Card:
        stats, paths = self.stats, self._default_paths()[:MOST_ROWS]
        span = f" from {self._t[0]:g} to {self._t[-1]:g} s" if len(self._t) else ""
        facts = [counted(len(self._t), "time") + span, f"{counted(stats.steps, 'step')}"]
        facts += [counted(stats.events, "event")] * bool(stats.events)
        facts += [f"ended by: {self.terminated}"] * bool(self.terminated)
        columns = []
        if len(self._t) and paths:
            columns = [
                self._snapshot(k)._result._values(paths)[:, 0] for k in (0, len(self._t) - 1)
            ]
            extremes = self._extremes_for_summary(paths)
            columns += [] if extremes is None else list(extremes.T)
        rows = [
            [path, unit_text(self._unit(path)), *(f"{column[k]:.6g}" for column in columns)]
            for k, path in enumerate(paths)
        ]
        header = ("series", "unit", "first", "last", "least", "greatest")[: 2 + len(columns)]
        failed = [(f"{v.time:g} s", str(v.source), v.message) for v in self.violations]
        listings = [Listing(header, rows, self._count), Listing(("time", "part", "unmet"), failed)]
        return Card(self._title, ", ".join(facts), listings)

    @property
    def _count(self) -> int:
        """The length of `names`, which is slow to make for a large model."""
        if self._recording.outputs is not None:
            return len(self._recording.outputs)
        named = [sum(bool(v.name) for v in layout.variables) for layout in self._names.layouts]
        return int(indices(named)[self._names.layout_of].sum())

    def _ipython_key_completions_(self) -> list[str]:
        return self._names.completions() if self._recording.outputs is None else self.names

    def _is_difference(self, path: str) -> bool | None:
        member = self._names.member_at(path)
        return member and self._temperatures.is_difference(member)

    @functools.cached_property
    def _temperatures(self) -> Temperatures:
        return Temperatures(self._recording.program.flat, self._recording.p)

    def _snapshot(self, line: int) -> Snapshot:
        values, last = self._recording.values, self._recording.last
        is_last = line == len(self._t) - 1
        recording = replace(
            self._recording,
            values=values[line : line + 1],
            last=last if is_last else None,
            log=None,
        )
        return Snapshot(Result(self._t[line : line + 1], recording, self.stats))

    def _select(self, name: Any) -> tuple[list[str], tuple[int, ...]]:
        if isinstance(name, str) and name in self._kept_paths:
            return [name], ()
        given, shape = paths_of(self._names, name)
        paths = [path for each in given for path in self._kept_matches(each)]
        return paths, (len(paths),) if is_pattern(self._names, given[0]) else shape

    def _kept_matches(self, path: str) -> list[str]:
        program, outputs = self._recording.program, self._recording.outputs
        if outputs is None:
            paths = expand_path(program, path)
        elif is_pattern(self._names, path):
            matches = (pattern_expression(each).fullmatch for each in (path, path + "[*]"))
            paths = next(filter(None, (list(filter(match, outputs)) for match in matches)), [])
        else:
            paths = [path] * (path in self._kept_paths or locate(program, path) < 0)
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
        record = self._recording
        if reason := describe_shortage(len(paths), len(self._t)):
            raise ModelError(f"{reason} Name fewer series, or read them in parts.")
        found, reader = reading(record.program, paths)
        z = record.values[:, record.kept.searchsorted(reader.places)].T
        variables = reader.values(
            record.p, self._t, z, is_still=record.settings.frozen_at is not None
        )
        if len(variables) == len(paths):
            return variables
        _refuse_tables(paths, found, record.p)
        values = np.empty((len(paths), len(self._t)))
        values[found >= 0], values[found < 0] = variables, record.p[~found[found < 0], None]
        return values

    def _unit(self, path: str) -> str:
        found = locate(self._recording.program, path)
        unit = self._names.parameter(~found)[1].unit if found < 0 else slot_unit(self._names, found)
        return unit or ""

    def _default_paths(self) -> list[str]:
        program = self._recording.program
        if self._recording.outputs is not None or len(program.candidates) == 0:
            return super()._default_paths()
        return [program.path(place) for place in program.candidates[:12]]


class Snapshot(ValuesAtTime):
    """The values at one time `t`: a number for a path, an array for a pattern."""

    def __init__(self, result: Result) -> None:
        super().__init__(result, float(result._t[0]))
        self._result = result
        self._trimmed: dict[str, tuple[float, float]] = {}
        """For what `trim` has set: its value, and the number that the model then had for it."""

    @property
    def provenance(self) -> dict[str, Any]:
        """That of the run, or of the search for a steady state."""
        return self._result.provenance

    def _read(self, name: Any) -> Floats:
        return self._result[name][..., 0]

    def _repr_html_(self) -> str | None:
        if type(self).__repr__ is not Snapshot.__repr__:  # a subclass has a report of its own
            return None
        result = self._result
        paths = result._default_paths()[:MOST_ROWS]
        rows = [(path, f"{self[path]:.7g}", unit_text(result._unit(path))) for path in paths]
        values = Listing(("name", "value", "unit"), rows, result._count)
        return Card(result._title, f"at t = {self.t:g} s", [values]).html()


def _refuse_tables(paths: Sequence[str], found: Indices, p: Floats) -> None:
    tables = np.flatnonzero(found < 0)[is_handle(p[~found[found < 0]])]
    if len(tables):
        raise ModelError(f"{paths[tables[0]]} holds a table, not a value over time.")
