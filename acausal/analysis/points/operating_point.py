"""A steady state, and whether it is stable."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acausal.analysis.linear.poles import Complexes, Stability, slowest_first, sorted_poles, verdict
from acausal.analysis.points.notes import clock_notes
from acausal.analysis.wording import amount, root_text, table
from acausal.arrays import indices
from acausal.errors import StartError, listing
from acausal.simulation.result import Recording, Result, Snapshot, Stats
from acausal.simulation.settling import Settled
from acausal.simulation.steady import moving_states
from acausal.simulation.tolerances import assumed_sizes
from acausal.simulation.validity import Validity, Violation
from acausal.tangents.linear import Linearised, Pencil

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DENSE, _SLOWEST = 1200, 8  # states; poles of a model that has more
_MOST_SHOWN = 12
_MAX_JUDGED_IN_STUDIES = 100  # states


class _Dynamics(NamedTuple):
    poles: Complexes
    stability: Stability
    ignored: list[str]
    """States that nothing depends on."""
    moving: list[str]


class OperatingPoint(Snapshot):
    """What `ac.steady_state` and `ac.trim` return. `op["copper.T"]` is a number in SI units.

    It serves as `initial=`, `guess=` and `at=`.
    """

    def __init__(
        self, found: Settled, violations: Sequence[Violation] = (), shown: Sequence[str] = ()
    ) -> None:
        program, p = found.unfrozen[:2] if found.unfrozen else (found.program, found.p)
        kept, time = program.everything, found.settings.start
        settings = found.settings.but(frozen_at=time)
        run = program, p, settings, assumed_sizes(program), None, kept
        recording = Recording(*run, found.point[None, kept], time, found.point)
        super().__init__(Result(np.array([time]), recording, Stats(), violations))
        self._found, self._shown = found, list(shown)

    def _checked(self) -> OperatingPoint:
        """Against what `ac.require` demands, and the ranges of the tables."""
        found, result = self._found, self._result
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
        return self._result.units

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
        return self._result.violations

    @property
    def stability(self) -> Stability:
        """Whether small departures die out ("stable"), stay ("marginal") or grow ("unstable")."""
        return self._dynamics.stability

    def poles(self) -> Complexes:
        """Slowest first, without those of frozen states. A large model gives its slowest few."""
        return self._dynamics.poles.copy()

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw its poles beside its values, and save that if asked."""
        from acausal.report.operating_points import plot_operating_point

        return plot_operating_point(self, file)

    @functools.cached_property
    def _dynamics(self) -> _Dynamics:
        found = self._found
        at = Linearised(found.program, found.problem(), found.p)
        moving = [found.program.path(k) for k in moving_states(at.problem, at.states, at.rates)]
        if len(at.states) > _MOST_DENSE:
            pencil = Pencil(at)
            poles = pencil.slowest_poles(_SLOWEST)
            poles[abs(poles) < 1e-7 * abs(poles).max()] = 0
            if verdict(poles) != "unstable":
                poles = np.append(poles, pencil.growing_poles(abs(poles).max()))
            poles = poles[slowest_first(poles)]
            return _Dynamics(poles, verdict(poles[bool(moving) :]), [], moving)
        matrix = at.by_states(indices([]))[0]
        is_felt = matrix.any(axis=0) | (not matrix.any())
        poles, felt = sorted_poles(matrix), sorted_poles(matrix[is_felt][:, is_felt])
        ignored = [found.program.path(k) for k in at.states[~is_felt]]
        is_turning = bool(moving) and not ignored and len(felt) > 1  # that is its pole at zero
        return _Dynamics(poles, verdict(felt[is_turning:]), ignored, moving)

    @property
    def _conserves(self) -> bool:
        """Whether it depends on where the model has started, beyond states that nothing feels."""
        poles, _, ignored, moving = self._dynamics
        return int((poles == 0).sum()) > max(len(ignored), len(moving))

    def _heading(self) -> str:
        word = {"marginal": "marginally stable"}.get(self.stability, self.stability)
        return (
            f"{'Trimmed' if self._trimmed else 'Steady'} state of {self._result._title!r}: {word}"
        )

    def _value_rows(self) -> list[list[str]]:
        program, units = self._result._recording.program, self.units
        states = [program.path(k) for k in program.candidates[:_MOST_SHOWN]]
        paths = list(dict.fromkeys([*self._shown, *states])) or self._result._default_paths()
        frozen = self._found.unfrozen
        notes = dict.fromkeys(self._dynamics.moving, "keeps moving")
        notes |= {
            program.path(k): "frozen" for k in (frozen.places[:_MOST_SHOWN] if frozen else ())
        }
        notes |= dict.fromkeys(self._shown, "target") | dict.fromkeys(self._trimmed, "free")
        rows = [[path, amount(self[path], units[path], 7), notes.get(path, "")] for path in paths]
        hidden = len(program.candidates) - len(states)
        return rows + [[f"({hidden:,} more)", "", ""]] * (hidden > 0)

    def _caveats(self) -> list[str]:
        """Return the parts of the report that a study built on this point must repeat.

        The stability of a large model can cost far more than its steady state, so it is left out.
        """
        program = self._found.program
        notes = clock_notes(program.flat, self.t)
        if 0 < program.system.state_count <= _MAX_JUDGED_IN_STUDIES:
            notes += [self._heading() + "."] * (self.stability in ("unstable", "unknown"))
        return notes

    def _notes(self) -> list[str]:
        poles, _, ignored, _ = self._dynamics
        events, notes = self._found.program.flat.events, []
        if self.stability == "unstable":
            notes.append(
                f"Its fastest growing pole is {root_text(poles[poles.real.argmax()])} 1/s."
            )
        elif len(decaying := poles[poles.real < 0]):
            notes.append(f"Its longest time constant is {-1 / decaying.real.max():.4g} s.")
        notes += clock_notes(self._found.program.flat, self.t)
        if ignored:
            notes.append(f"Nothing depends on {listing(ignored, 4)}.")
        if self._found.program.system.state_count > _MOST_DENSE:
            notes.append(
                f"Stability is judged by the {_SLOWEST} slowest poles and a search for growing "
                "ones, which can miss a fast swing that grows slowly."
            )
        if len(events.delays.slot) or events.actions.is_sampled.any():
            notes.append("Stability is judged without delays, and with sampled parts held.")
        return notes

    def __repr__(self) -> str:
        rows = table([["", "", ""], *self._value_rows()], "<><")[1:]
        return "\n".join([self._heading(), *rows, *self._notes()])
