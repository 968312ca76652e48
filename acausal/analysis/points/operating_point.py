"""Steady states as users see them: one `OperatingPoint`, or an `OperatingSeries`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.dynamics.linear_plots import plot_point
from acausal.analysis.dynamics.poles import Complexes, Stability
from acausal.analysis.points.stability import LocalDynamics
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_discrete_states
from acausal.core.errors import AcausalError, StartError, counted, listing
from acausal.core.wording import format_amount, format_omitted, format_root, format_table
from acausal.plotting.plots import Figure, File, finish_figure, stack_panels
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.results.events import Violation
from acausal.results.series import SeriesAccess
from acausal.simulation.diagnostics.validity import Validity
from acausal.simulation.result import Result, Snapshot, Stats, recording_of, result_of
from acausal.simulation.steady.sampled_actions import SampledActions, find_sampling_actions
from acausal.simulation.steady.steady_point import SteadyPoint
from acausal.simulation.stepping.recording import Recording
from acausal.symbolic.nodes import TIME, walk

_MAX_SHOWN, _MAX_COLUMNS = 12, 5
_MAX_JUDGED_IN_STUDIES = 100  # states


class OperatingPoint(Snapshot):
    """The result of `ac.steady_state` and `ac.trim`. `op["copper.T"]` is a number in SI units.

    It serves as `initial=`, `guess=` and `at=`.
    """

    def __init__(
        self, found: SteadyPoint, violations: Sequence[Violation] = (), shown: Sequence[str] = ()
    ) -> None:
        program, p = found.unfrozen[:2] if found.unfrozen else (found.program, found.p)
        settings = found.settings.replace(frozen_at=found.settings.start)
        recording = Recording.of_point(program, p, settings, found.point, last=found.point)
        super().__init__(Result(recording, Stats(), violations))
        self._found, self._shown = found, list(shown)

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each variable."""
        return result_of(self).units

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, model, values and options with which it was found."""
        provenance = super().provenance
        if frozen := self._found.unfrozen:
            provenance["solver"]["frozen"] = list(map(frozen.program.path, frozen.places))
        return provenance

    @property
    def violations(self) -> list[Violation]:
        """The failures of `ac.require` that only warn, and the tables whose range it leaves."""
        return result_of(self).violations

    @property
    def stability(self) -> Stability:
        """The verdict: "stable" if small disturbances decay, "marginal", or "unstable".

        It is "unknown" where that cannot be decided, and the report says why.
        """
        return self._dynamics.judgement.stability

    def poles(self) -> Complexes:
        """Return the poles, slowest first, without those of frozen states.

        A large model gives its slowest few and any that do not decay. With delays in a loop there
        are infinitely many, and it gives the slow ones.
        """
        return self._dynamics.judgement.poles.copy()

    def plot(self, *, file: File = None) -> Figure:
        """Draw its poles beside its values, and save that if asked."""
        heading, _, report = repr(self).partition("\n")
        return plot_point(report, self.poles(), heading, file)

    @functools.cached_property
    def _dynamics(self) -> LocalDynamics:
        return LocalDynamics(self._found)

    def _format_heading(self) -> str:
        words = {"marginal": "marginally stable", "unknown": "stability unknown"}
        record = recording_of(self)
        kind, title = "Trimmed" if record.trimmed else "Steady", record.names.title
        return f"{kind} state of {title!r}: {words.get(self.stability, self.stability)}"

    def _format_rows(self) -> list[list[str]]:
        frozen, units = self._found.unfrozen, self.units
        program = (frozen or self._found).program
        states = [program.path(k) for k in program.candidates[:_MAX_SHOWN]]
        paths = list(dict.fromkeys([*self._shown, *states]))
        paths = paths or SeriesAccess(result_of(self)).default_paths()
        notes = dict.fromkeys(self._dynamics.moving, "keeps moving")
        if frozen:
            notes |= dict.fromkeys(map(program.path, frozen.places[:_MAX_SHOWN]), "frozen")
        notes |= dict.fromkeys(self._shown, "target")
        notes |= dict.fromkeys(recording_of(self).trimmed, "free")
        rows = [[k, format_amount(self[k], units[k], 7), notes.get(k, "")] for k in paths]
        more = format_omitted(len(program.candidates) - len(states), "({:,} more)")
        return rows + [[line, "", ""] for line in more]

    def _list_notes(self) -> list[str]:
        (poles, stability, reason), notes = self._dynamics.judgement, []
        if stability == "unknown":
            notes.append(f"Its stability is unknown, since {reason}. Simulate a small disturbance.")
        elif stability == "unstable":
            if (poles.real > 0).any():
                fastest = format_root(poles[poles.real.argmax()])
                notes.append(f"Its fastest growing pole is {fastest} 1/s.")
        elif len(decaying := poles[poles.real < 0]):
            notes.append(f"Its longest time constant is {-1 / decaying.real.max():.4g} s.")
        notes += note_frozen_time(self._found.program.flat, self.t)
        if ignored := self._dynamics.ignored:
            notes.append(f"Nothing depends on {listing(ignored, 4)}.")
        return notes

    def __repr__(self) -> str:
        rows = format_table([["", "", ""], *self._format_rows()], "<><")[1:]
        return "\n".join([self._format_heading(), *rows, *self._list_notes()])


class OperatingSeries:
    """Operating points along a series of values, from `along=` or a series of targets.

    `series["rotor.w"]` has a value for each point, and `series[k]` is one `OperatingPoint`.

    Attributes:
        varied: The paths of what changes from point to point.
        jumps: The numbers of the points at which a branch has ended and another goes on.
    """

    def __init__(self, varied: list[str], points: list[OperatingPoint], jumps: list[int]) -> None:
        self.varied, self._points, self.jumps = varied, points, jumps

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[OperatingPoint]:
        return iter(self._points)

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, int | np.integer):
            return self._points[name]
        return np.array([point[name] for point in self._points])

    def _ipython_key_completions_(self) -> list[str]:
        return self._points[0]._ipython_key_completions_() if self._points else []

    @property
    def stability(self) -> list[Stability]:
        """The stability of each point: "stable", "marginal", "unstable" or "unknown"."""
        return [point.stability for point in self._points]

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each variable."""
        return self._points[0].units

    def plot(self, *names: Any, file: File = None, units: Units = None) -> Figure:
        """Draw values over what was varied, with unstable points hollow; and save that if asked."""
        first, stability = SeriesAccess(result_of(self._points[0])), np.array(self.stability)
        paths = first.expand_names(names) if names else self._choose_columns()
        paths = [self.varied[0], *(paths or self.varied[:1])]
        scales = choose_scales(first.unit_source, paths, units, lambda k: self[paths[k]])[1]
        xlabel, *labels = map(Scale.label, scales, paths)
        x, *curves = (scale.convert(self[path]) for scale, path in zip(scales, paths, strict=True))
        figure, panels = stack_panels(labels, xlabel, (8, 1.2 + 2 * len(labels)))
        faces = {"stable": "C0", "marginal": "0.8", "unstable": "w", "unknown": "C1"}
        for panel, y in zip(panels, curves, strict=True):
            for branch in np.split(np.arange(len(x)), self.jumps):
                panel.plot(x[branch], y[branch], "C0", lw=1)
            for word, face in faces.items():
                if (chosen := stability == word).any():
                    panel.plot(x[chosen], y[chosen], "o", color="C0", mfc=face, ms=5, label=word)
        panels[0].legend(fontsize="small")
        return finish_figure(figure, first.title, file)

    def _choose_columns(self) -> list[str]:
        first = self._points[0]
        paths = [row[0] for row in first._format_rows() if row[1] and row[2] != "keeps moving"]
        return [path for path in paths if path not in self.varied][: _MAX_COLUMNS - 1]

    def __repr__(self) -> str:
        if not self._points:
            return "No operating points."
        paths, first = [*self.varied[:2], *self._choose_columns()], self._points[0]
        chosen = np.unique(np.linspace(0, len(self) - 1, _MAX_SHOWN).round().astype(int))
        rows = [[*paths, "stability"]]
        for point in [self._points[k] for k in chosen]:
            cells = [format_amount(point[path], point.units[path]) for path in paths]
            rows.append([*cells, point.stability])
        flat = first._found.program.flat
        some = f", of which {len(chosen)}" if len(chosen) < len(self) else ""
        lines = [f"{counted(len(self), 'operating point')} of {flat.names.title!r}{some}:"]
        lines += format_table(rows, ">" * len(paths) + "<")
        if jumps := listing(list(map(str, self.jumps))):
            lines.append(f"It jumps to another branch at point {jumps}.")
        return "\n".join([*lines, *note_frozen_time(flat, first.t)])


# The following are functions, and not methods, so that users do not see them on their points.


def get_solution(point: OperatingPoint) -> SteadyPoint:
    return point._found


def check_validity(point: OperatingPoint) -> OperatingPoint:
    """Check the point against `ac.require` and the ranges of the tables, and return it."""
    found = point._found
    check_samplers_at_rest(found)
    if found.program.is_watched:
        problem, title = found.new_problem(), found.program.flat.names.title
        validity = Validity(found.program, problem, found.p)
        if reason := validity.check_point(problem.z, point.t):
            message = f"The steady state of {title!r} is not valid. {reason}"
            raise StartError(message, point, point.t)
        validity.warn("In the steady state")
        point.violations.extend(validity.violations)
    return point


def can_continue_from(point: OperatingPoint) -> bool:
    """Return False if the point has sampled parts, or conserves a quantity that matters."""
    if len(find_sampling_actions(point._found.program)):
        return False
    dynamics = point._dynamics
    zeros = int((dynamics.estimate.poles == 0).sum())
    return zeros <= max(len(dynamics.ignored), len(dynamics.moving))


def list_caveats(point: OperatingPoint) -> list[str]:
    """Return the parts of the report that a study built on this point must repeat.

    The stability of a large model can cost far more than its steady state, so it is left out.
    """
    program = point._found.program
    notes = note_frozen_time(program.flat, point.t)
    if 0 < program.system.state_count <= _MAX_JUDGED_IN_STUDIES:
        with contextlib.suppress(AcausalError):  # the values are right even if it is singular
            if point.stability in ("unstable", "unknown"):
                notes.append(point._format_heading() + ".")
    return notes


def check_samplers_at_rest(found: SteadyPoint) -> None:
    """Raise a `StartError` if the next tick of a sampled part would move the states."""
    if not len(find_sampling_actions(found.program)):
        return
    ticks, flat = SampledActions(found.program, found.new_problem(), found.p), found.program.flat
    if len(triggers := ticks.triggers[ticks.find_unsettled() & ticks.is_essential]):
        lines = [
            f"No steady state of {flat.names.title!r} was found in which these sampled parts are "
            "at rest:",
            *describe_discrete_states(flat, triggers),
            "Simulate until it settles, or put an averaged or continuous part in their place.",
        ]
        raise StartError("\n".join(lines), time=found.settings.start)


def note_frozen_time(flat: FlatModel, t: float) -> list[str]:
    """Return a note that the sources stand still, if the model depends on time."""
    events = flat.events
    is_timed = len(events.time_events.position) or len(events.schedules.position)
    if is_timed or any(TIME in walk(batch.template) for batch in flat.batches):
        return [f"What depends on time, as an AC source does, stands still at {t:g} s."]
    return []
