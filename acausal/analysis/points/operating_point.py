"""A steady state, and whether it is stable."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acausal.analysis.dynamics.poles import Complexes, Stability
from acausal.analysis.points.stability import Dynamics
from acausal.analysis.points.steady_search import clock_notes, refuse_unsettled_ticks
from acausal.analysis.wording import format_amount, format_root, format_table
from acausal.core.errors import AcausalError, StartError, listing
from acausal.results.events import Violation
from acausal.simulation.diagnostics.validity import Validity
from acausal.simulation.result import Result, Snapshot, Stats, recording_of, result_of
from acausal.simulation.steady.sampled_actions import find_sampling_actions
from acausal.simulation.steady.steady_point import SteadyPoint
from acausal.simulation.stepping.recording import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 12
_MAX_JUDGED_IN_STUDIES = 100  # states


class OperatingPoint(Snapshot):
    """What `ac.steady_state` and `ac.trim` return. `op["copper.T"]` is a number in SI units.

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

    def _checked(self) -> OperatingPoint:
        """Against what `ac.require` demands, and the ranges of the tables."""
        found, result = self._found, result_of(self)
        refuse_unsettled_ticks(found)
        if found.program.is_watched:
            problem = found.problem()
            validity = Validity(found.program, problem, found.p)
            if reason := validity.check_point(problem.z, self.t):
                raise StartError(
                    f"The steady state of {result._title!r} is not valid. {reason}", self, self.t
                )
            validity.warn("In the steady state")
            result.violations += validity.violations
        return self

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
        """Where it fails an `ac.require` that only warns, or lies outside a table."""
        return result_of(self).violations

    @property
    def stability(self) -> Stability:
        """Whether small departures die out ("stable"), stay ("marginal") or grow ("unstable").

        It is "unknown" where that cannot be decided, and the report says why.
        """
        return self._dynamics.judgement.stability

    def poles(self) -> Complexes:
        """Slowest first, without those of frozen states.

        A large model gives its slowest few and any that do not decay. With delays in a loop there
        are infinitely many, and it gives the slow ones.
        """
        return self._dynamics.judgement.poles.copy()

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw its poles beside its values, and save that if asked."""
        from acausal.analysis.points.point_plots import plot_operating_point

        return plot_operating_point(self, file)

    @functools.cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self._found)

    @property
    def _needs_own_start(self) -> bool:
        """Whether it has sampled parts, or conserves more than states that nothing feels."""
        if len(find_sampling_actions(self._found.program)):
            return True
        dynamics = self._dynamics
        zeros = int((dynamics.first_look.poles == 0).sum())
        return zeros > max(len(dynamics.ignored), len(dynamics.moving))

    def _heading(self) -> str:
        word = {"marginal": "marginally stable", "unknown": "stability unknown"}.get(
            self.stability, self.stability
        )
        record = recording_of(self)
        kind = "Trimmed" if record.trimmed else "Steady"
        return f"{kind} state of {record.names.title!r}: {word}"

    def _value_rows(self) -> list[list[str]]:
        program, units = recording_of(self).program, self.units
        states = [program.path(k) for k in program.candidates[:_MOST_SHOWN]]
        paths = list(dict.fromkeys([*self._shown, *states])) or result_of(self)._default_paths()
        frozen = self._found.unfrozen
        notes = dict.fromkeys(self._dynamics.moving, "keeps moving")
        notes |= {
            program.path(k): "frozen" for k in (frozen.places[:_MOST_SHOWN] if frozen else ())
        }
        notes |= dict.fromkeys(self._shown, "target") | dict.fromkeys(
            recording_of(self).trimmed, "free"
        )
        rows = [
            [path, format_amount(self[path], units[path], 7), notes.get(path, "")] for path in paths
        ]
        hidden = len(program.candidates) - len(states)
        return rows + [[f"({hidden:,} more)", "", ""]] * (hidden > 0)

    def _caveats(self) -> list[str]:
        """Return the parts of the report that a study built on this point must repeat.

        The stability of a large model can cost far more than its steady state, so it is left out.
        """
        program = self._found.program
        notes = clock_notes(program.flat, self.t)
        if 0 < program.system.state_count <= _MAX_JUDGED_IN_STUDIES:
            with contextlib.suppress(AcausalError):  # singular slopes leave the values right
                notes += [self._heading() + "."] * (self.stability in ("unstable", "unknown"))
        return notes

    def _notes(self) -> list[str]:
        (poles, stability, reason), notes = self._dynamics.judgement, []
        if stability == "unknown":
            notes.append(f"Its stability is unknown, since {reason}. Simulate a small disturbance.")
        elif stability == "unstable":
            if (poles.real > 0).any():
                fastest = format_root(poles[poles.real.argmax()])
                notes.append(f"Its fastest growing pole is {fastest} 1/s.")
        elif len(decaying := poles[poles.real < 0]):
            notes.append(f"Its longest time constant is {-1 / decaying.real.max():.4g} s.")
        notes += clock_notes(self._found.program.flat, self.t)
        if ignored := self._dynamics.ignored:
            notes.append(f"Nothing depends on {listing(ignored, 4)}.")
        return notes

    def __repr__(self) -> str:
        rows = format_table([["", "", ""], *self._value_rows()], "<><")[1:]
        return "\n".join([self._heading(), *rows, *self._notes()])
