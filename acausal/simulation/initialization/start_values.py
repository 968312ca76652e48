"""Gives each unknown its value before the search for a start, and ranks these values.

They come from declared start values, then an earlier run, guesses, and hard conditions.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.mechanisms import assemble
from acausal.core import arrays
from acausal.core.arrays import Floats, Indices, Mask, floats, indices, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS
from acausal.simulation.diagnostics.equation_errors import explain_contradiction
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

AGREEMENT = 1e-6  # conditions that repeat each other must agree this well
# The merit of a value, by which it competes with another one for the same unknown.
_DECLARED, _NONZERO, _OWN, _DIFFERENTIATED, _CARRIED, GUESSED, HARD = 1, 1, 2, 4, 9, 10, 20
_MAX_COMPARED = 5_000  # parameters; with more, a remembered result is not looked up by their values

_Offer = tuple[Indices, Floats, Any]
"""Slots, values for them, and the merit of each."""


class StartValues(NamedTuple):
    z: Floats
    merit: Floats
    """The merit of each place in z. It is zero where nobody has given a value."""
    slots: Indices
    """For each place in z, the slot of the nodal system whose value it has taken."""
    values: Floats
    """For each of `program.differentiated`, its own default value."""
    ranks: Indices
    """The merits of those."""
    fixed: Indices = indices([])
    """The places that hard conditions fix."""
    assembled: Indices = indices([])
    """The places that belong to the pose of a mechanism."""
    has_moved_joints: bool = False
    released: Indices = indices([])
    """The places whose defaults give way to a hard condition on their part."""
    shared: Indices = indices([])
    """The released places that have equal ranks, and so share the change."""

    @property
    def is_declared(self) -> Mask:
        """The places that have a declared start value, and none from the run."""
        return (self.merit > 0) & (self.merit < _CARRIED)


def find_start_values(
    program: Program, p: ParameterArray, settings: Settings, knowns: Floats
) -> StartValues:
    """Return the start values. Runs share them unless a parameter that they read has changed."""

    def compute() -> StartValues:
        return StartOffers(program, p, settings, knowns).choose()

    key = *settings.initial.items(), None, *settings.guess.items(), knowns.tobytes()
    if settings.carried:
        return compute()
    if program.has_calls or program.flat.mechanism or len(p) > _MAX_COMPARED:
        return program.remember_for(p, "start", compute, key)
    given = *settings.initial, *settings.guess

    def find_parameters_read() -> Indices:
        flat, system = program.flat, program.system
        declared, aliases = np.flatnonzero(flat.start >= 0), system.elimination.aliases
        variables = joined([declared, *(batch.rows for batch in flat.auxiliaries)])
        slots = joined([system.slots.first[variables], system.slots.find(indices(given))])
        read = [flat.start[declared], *(batch.parameters.ravel() for batch in flat.auxiliaries)]
        return arrays.distinct(joined([*read, aliases.scale[slots], aliases.offset[slots]]))

    read = program.remember("read at the start", find_parameters_read, *given)
    tables = [p.get_table(place).key for place in read[p.is_table(read)]] if p.tables else []
    return program.remember("start", compute, key, p[read].tobytes(), *tables)


class StartOffers:
    """The values that compete for each unknown: declared, auxiliary, and given for the run."""

    def __init__(
        self, program: Program, p: ParameterArray, settings: Settings, knowns: Floats
    ) -> None:
        self.program, self.flat, self.system = program, program.flat, program.system
        self.p, self.settings, self.knowns = p, settings, knowns
        self._variables = np.flatnonzero(self.flat.start >= 0)  # those that declare a start value
        self._slots = self.system.slots.first[self._variables]
        self._starts = p[self.flat.start[self._variables]]
        self._is_differentiated = mask_of(self.flat.variable_count, program.differentiated)

    def choose(self) -> StartValues:
        offers = self.evaluate_auxiliaries()[0] if self.flat.auxiliaries else []
        offers += self._list_given()
        given = StartValues(*self._choose_for_places(offers), *self._choose_for_variables(offers))
        if self.flat.mechanism and self.settings.carried is None:
            given = self._assemble(given)
        return self._fix_conditions(given) if self.settings.initial else given

    def evaluate_auxiliaries(self) -> tuple[list[_Offer], list[Batch], Floats]:
        """Return offers for the auxiliary variables: in `der(m * v)`, the product of the starts.

        Also return their batches, made to read a table by variable, and that table. Its last entry
        is zero, and stands for all time derivatives.
        """
        flat = self.flat
        system, conditions = self.system, {**self.settings.guess, **self.settings.initial}
        (values, merits), offers, batches = np.zeros((2, flat.variable_count + 1)), [], []
        in_run = {slot // ORDERS: value for slot, value in conditions.items() if slot % ORDERS == 0}
        declared = flat.node_of[self._variables]
        given, zero = flat.node_of[list(in_run)], len(values) - 1
        values[declared], merits[declared] = self._starts, _OWN + _DECLARED
        values[given], merits[given] = list(in_run.values()), GUESSED
        for batch in flat.auxiliaries:
            read = np.where(batch.slots % ORDERS == 0, flat.node_of[batch.slots // ORDERS], zero)
            batches.append(batch := replace(batch, slots=read))
            values[batch.rows] = batch.evaluate(batch.template, self.p, values, self.knowns)
            merits[batch.rows] = merits[read].max(axis=1, initial=0)
            # A formula that only a condition reads, such as `x - y`, must not set a state.
            slots, is_state = system.slots.first[batch.rows], self._is_differentiated[batch.rows]
            places = system.elimination.find_places(slots)
            applies = is_state | (system.unknowns.derivative[places] < 0)
            own_merit = merits[batch.rows] * is_state
            offers.append((slots[applies], values[batch.rows][applies], own_merit[applies]))
        return offers, batches, values

    def _list_given(self) -> list[_Offer]:
        settings, offers = self.settings, list[_Offer]()
        if settings.carried is not None:
            slots, values = settings.carried
            is_state = np.isin(slots, self.program.differentiated * ORDERS)
            offers.append((slots[~is_state], values[~is_state], _CARRIED))
            offers.append((slots[is_state], values[is_state], _CARRIED + _DIFFERENTIATED))
        for given, merit in ((settings.guess, GUESSED), (settings.initial, HARD)):
            offers.append((indices(list(given)), floats(list(given.values())), merit))
        numbered = [(self.system.slots.find(k), v, merit) for k, v, merit in offers if len(k)]
        return [(k[k >= 0], v[k >= 0], np.full((k >= 0).sum(), merit)) for k, v, merit in numbered]

    def _list_declared(self) -> _Offer:
        """Return for each unknown the best of the start values that its aliases declare."""
        flat = self.flat
        aliases, derivatives = self.system.elimination.aliases, self.system.unknowns.derivative
        variables, slots, starts = self._variables, self._slots, self._starts
        places = self.system.elimination.find_places(slots)
        is_state = self._is_differentiated[variables]
        # The start of an algebraic variable is only a guess. It sets a state only if the two are
        # equal or opposite, if it is preferred as a state, or if a zero state would make it zero.
        is_same = (aliases.scale[slots] <= MINUS_ONE_PARAMETER) | (starts != 0)
        is_same &= self.p[aliases.offset[slots]] == 0
        is_same |= flat.names.collect_attribute("preferred", np.bool_)[variables]
        applies = (places > GROUND) & (is_state | is_same | (derivatives[places] < 0))
        merit = _DECLARED + _NONZERO * (starts != 0) + _DIFFERENTIATED * is_state
        merit += _OWN * (flat.balance_row[flat.node_of[variables]] < 0)
        best = np.flatnonzero(applies)[arrays.best_of_each(places[applies], -merit[applies])]
        return slots[best], starts[best], merit[best]

    def _choose_for_places(self, offers: list[_Offer]) -> tuple[Floats, Floats, Indices]:
        """Return for each place in z the best value, its merit, and the slot that gave it."""
        z, merit = np.zeros((2, len(self.system.unknowns)))
        winners = np.full(len(z), GROUND)
        for slots, values, own_merit in [self._list_declared(), *offers]:
            places, values = self._convert_to_z(slots, values)
            wins = (places > GROUND) & np.isfinite(values) & (own_merit >= merit[places])
            z[places[wins]], merit[places[wins]] = values[wins], own_merit[wins]
            winners[places[wins]] = slots[wins]
        return z, merit, winners

    def _choose_for_variables(self, offers: list[_Offer]) -> tuple[Floats, Indices]:
        """Return for each differentiated variable the best value given for it, and its merit."""
        declared = self._slots, self._starts, _DECLARED + _NONZERO * (self._starts != 0)
        own_values, ranks = np.zeros((2, len(self.system.elimination.place_in_z)))
        for slots, values, own_merit in [declared, *offers]:
            wins = np.flatnonzero(np.isfinite(values) & (own_merit >= ranks[slots]))
            wins = wins[np.argsort(own_merit[wins], kind="stable")]
            own_values[slots[wins]], ranks[slots[wins]] = values[wins], own_merit[wins]
        slots = self.system.slots.first[self.program.differentiated]
        return own_values[slots], indices(ranks[slots])

    def _assemble(self, given: StartValues) -> StartValues:
        """Move a mechanism to a pose that fits together. Its frames only follow the joints."""
        flat, system, variables = self.flat, self.system, self.program.differentiated
        conditions = self.settings.initial, self.settings.guess
        if (pose := assemble(flat.mechanism.whole or flat, self.p, *conditions)) is None:
            return given
        places, values = self._convert_to_z(system.slots.first[pose[0]], pose[1])
        places, values = places[places > GROUND], values[places > GROUND]
        is_joint = system.unknowns.is_preferred[places]
        has_moved = (abs(values - given.z[places]) > 1e-9)[is_joint].any()
        given.z[places] = values
        frames = system.elimination.find_places(system.slots.first[flat.mechanism.poses])
        frames = frames[(frames > GROUND) & ~system.unknowns.is_preferred[frames]]
        given.merit[frames] *= ~given.is_declared[frames]
        own, scales, offsets = system.find_aliases(variables * ORDERS, self.p)
        follows = np.isin(own, places)  # as a damper follows the angle of its joint
        given.values[follows] = (scales * given.z[own] + offsets)[follows]
        in_pose = arrays.positions(flat.variable_count, pose[0])[flat.node_of[variables]]
        given.values[in_pose >= 0] = pose[1][in_pose[in_pose >= 0]]
        given.ranks[np.isin(variables, flat.mechanism.poses) & (given.ranks < _CARRIED)] = 0
        return given._replace(assembled=places, has_moved_joints=bool(has_moved))

    def _fix_conditions(self, given: StartValues) -> StartValues:
        """Fix the hard conditions. Those on aliases of one unknown or constant must agree."""
        p, initial, aliases = self.p, self.settings.initial, self.system.elimination.aliases
        slots, wanted = self.system.slots.find(list(initial)), floats(list(initial.values()))
        places, values = self._convert_to_z(slots, wanted)
        fixed, first, which = np.unique(places, return_index=True, return_inverse=True)
        agreed, offsets = np.where(fixed == GROUND, 0.0, values[first]), p[aliases.offset[slots]]
        implied = p[aliases.scale[slots]] * agreed[which] + offsets
        allowed = AGREEMENT * np.maximum(abs(wanted), abs(implied)) + 1e-12 * abs(offsets)
        if len(wrong := np.flatnonzero(~(abs(wanted - implied) <= allowed))):
            required = list(initial)[wrong[0]], implied[wrong[0]]
            raise explain_contradiction(self.program, p, initial, required=required)
        given.z[fixed[fixed != GROUND]] = agreed[fixed != GROUND]
        return given._replace(fixed=fixed[fixed != GROUND])

    def _convert_to_z(self, slots: Indices, values: Floats) -> tuple[Indices, Floats]:
        """Return the places and values in z that give these slots these values."""
        aliases = self.system.elimination.aliases
        places = self.system.elimination.find_places(slots)
        scales = np.where(places > GROUND, self.p[aliases.scale[slots]], 1.0)
        return places, (values - self.p[aliases.offset[slots]]) / scales
