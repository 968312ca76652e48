"""Gives each unknown its value before the search for a start, and ranks these values.

They come from declared start values, then an earlier run, guesses, and hard conditions.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.mechanisms import assemble
from acausal.core import arrays
from acausal.core.arrays import Floats, Indices, Mask, floats, indices, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS
from acausal.simulation.diagnostics.equation_errors import explain_contradiction
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

AGREEMENT = 1e-6  # conditions that repeat each other must agree this well
# The merit of a value, by which it competes with another one for the same unknown.
_DECLARED, _NONZERO, _OWN, _DIFFERENTIATED, _CARRIED, GUESSED, HARD = 1, 1, 2, 4, 9, 10, 20
_MAX_COMPARED = 5_000  # parameters; with more, a remembered result is not looked up by their values

_Offer = tuple[Indices, Floats, Any]
"""Slots, values for them, and the merit of each."""


class StartValues(NamedTuple):
    z: Floats
    merit: Floats
    """For each place in z. It is zero where nobody has given a value."""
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


def convert_to_z(
    program: Program, p: Floats, slots: Indices, values: Floats
) -> tuple[Indices, Floats]:
    """Return the places and values in z that give these slots these values."""
    aliases, places = (
        program.system.elimination.aliases,
        program.system.elimination.find_places(slots),
    )
    scales = np.where(places > GROUND, p[aliases.scale[slots]], 1.0)
    return places, (values - p[aliases.offset[slots]]) / scales


def find_start_values(
    program: Program, p: Floats, settings: Settings, clock: Floats
) -> StartValues:
    """Return the start values. Most runs change nothing that they read, and share them."""
    compute = functools.partial(_compute_start_values, program, p, settings, clock)
    key = *settings.initial.items(), None, *settings.guess.items(), clock.tobytes()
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
    return program.remember("start", compute, key, p[read].tobytes())


def _compute_start_values(
    program: Program, p: Floats, settings: Settings, clock: Floats
) -> StartValues:
    offers = _list_given(program, settings)
    if program.flat.auxiliaries:
        offers = evaluate_auxiliaries(program, p, settings, clock)[0] + offers
    by_place = _choose_for_places(program, p, offers)
    given = StartValues(*by_place, *_choose_for_variables(program, p, offers))
    if program.flat.mechanism and settings.carried is None:
        given = _assemble(program, p, settings, given)
    if not settings.initial:
        return given
    # Hard conditions on aliases of one unknown, or on a constant, must agree.
    conditions, wanted = list(settings.initial), np.array(list(settings.initial.values()))
    slots, aliases = program.system.slots.find(conditions), program.system.elimination.aliases
    places, values = convert_to_z(program, p, slots, wanted)
    fixed, first, which = np.unique(places, return_index=True, return_inverse=True)
    agreed, offsets = np.where(fixed == GROUND, 0.0, values[first]), p[aliases.offset[slots]]
    implied = p[aliases.scale[slots]] * agreed[which] + offsets
    allowed = AGREEMENT * np.maximum(abs(wanted), abs(implied)) + 1e-12 * abs(offsets)
    if len(wrong := np.flatnonzero(~(abs(wanted - implied) <= allowed))):
        required = conditions[wrong[0]], implied[wrong[0]]
        raise explain_contradiction(program, p, settings.initial, required=required)
    given.z[fixed[fixed != GROUND]] = agreed[fixed != GROUND]
    return given._replace(fixed=fixed[fixed != GROUND])


def _assemble(program: Program, p: Floats, settings: Settings, given: StartValues) -> StartValues:
    """Move a mechanism to a pose that fits together. Its frames only follow the joints."""
    flat, system, variables = program.flat, program.system, program.differentiated
    pose = assemble(flat.mechanism.whole or flat, p, settings.initial, settings.guess)
    if pose is None:
        return given
    places, values = convert_to_z(program, p, system.slots.first[pose[0]], pose[1])
    places, values = places[places > GROUND], values[places > GROUND]
    has_moved = (abs(values - given.z[places]) > 1e-9)[system.unknowns.is_preferred[places]].any()
    given.z[places] = values
    frames = system.elimination.find_places(system.slots.first[flat.mechanism.poses])
    frames = frames[(frames > GROUND) & ~system.unknowns.is_preferred[frames]]
    given.merit[frames] *= ~given.is_declared[frames]
    own, scales, offsets = system.find_aliases(variables * ORDERS, p)
    follows = np.isin(own, places)  # as a damper follows the angle of its joint
    given.values[follows] = (scales * given.z[own] + offsets)[follows]
    in_pose = arrays.positions(flat.variable_count, pose[0])[flat.node_of[variables]]
    given.values[in_pose >= 0] = pose[1][in_pose[in_pose >= 0]]
    given.ranks[np.isin(variables, flat.mechanism.poses) & (given.ranks < _CARRIED)] = 0
    return given._replace(assembled=places, has_moved_joints=bool(has_moved))


def _choose_for_places(
    program: Program, p: Floats, offers: list[_Offer]
) -> tuple[Floats, Floats, Indices]:
    """Return for each place in z the best value, its merit, and the slot that it was given for."""
    z, merit = np.zeros((2, len(program.system.unknowns)))
    winners = np.full(len(z), GROUND)
    for slots, values, worth in [_list_declared(program, p), *offers]:
        places, values = convert_to_z(program, p, slots, values)
        wins = (places > GROUND) & np.isfinite(values) & (worth >= merit[places])
        z[places[wins]], merit[places[wins]] = values[wins], worth[wins]
        winners[places[wins]] = slots[wins]
    return z, merit, winners


def _choose_for_variables(
    program: Program, p: Floats, offers: list[_Offer]
) -> tuple[Floats, Indices]:
    """Return for each differentiated variable the best value given for itself, and its merit."""
    flat, first = program.flat, program.system.slots.first
    variables = np.flatnonzero(flat.start >= 0)
    starts = p[flat.start[variables]]
    declared = first[variables], starts, _DECLARED + _NONZERO * (starts != 0)
    own_values, ranks = np.zeros((2, len(program.system.elimination.place_in_z)))
    for slots, values, worth in [declared, *offers]:
        wins = np.flatnonzero(np.isfinite(values) & (worth >= ranks[slots]))
        wins = wins[np.argsort(worth[wins], kind="stable")]
        own_values[slots[wins]], ranks[slots[wins]] = values[wins], worth[wins]
    slots = first[program.differentiated]
    return own_values[slots], indices(ranks[slots])


def _list_given(program: Program, settings: Settings) -> list[_Offer]:
    offers: list[_Offer] = []
    if settings.carried is not None:
        slots, values = settings.carried
        is_state = np.isin(slots, program.differentiated * ORDERS)
        offers.append((slots[~is_state], values[~is_state], _CARRIED))
        offers.append((slots[is_state], values[is_state], _CARRIED + _DIFFERENTIATED))
    for given, merit in ((settings.guess, GUESSED), (settings.initial, HARD)):
        offers.append((indices(list(given)), floats(list(given.values())), merit))
    numbered = [(program.system.slots.find(k), v, merit) for k, v, merit in offers if len(k)]
    return [(k[k >= 0], v[k >= 0], np.full((k >= 0).sum(), merit)) for k, v, merit in numbered]


def _list_declared(program: Program, p: Floats) -> _Offer:
    """Return for each unknown the best of the start values that its aliases declare."""
    flat, system, aliases = program.flat, program.system, program.system.elimination.aliases
    variables = np.flatnonzero(flat.start >= 0)
    slots, starts = system.slots.first[variables], p[flat.start[variables]]
    places = system.elimination.find_places(slots)
    is_differentiated = mask_of(flat.variable_count, program.differentiated)[variables]
    # The start of an algebraic variable steers the search. It sets a state only if the two are one,
    # if it is itself preferred as a state, or if a state at zero would take it to zero too.
    is_same = (aliases.scale[slots] <= MINUS_ONE_PARAMETER) | (starts != 0)
    is_same &= p[aliases.offset[slots]] == 0
    is_same |= flat.names.collect_attribute("preferred", np.bool_)[variables]
    counts = (places > GROUND) & (
        is_differentiated | is_same | (system.unknowns.derivative[places] < 0)
    )
    merit = _DECLARED + _NONZERO * (starts != 0) + _DIFFERENTIATED * is_differentiated
    merit += _OWN * (flat.balance_row[flat.node_of[variables]] < 0)
    best = np.flatnonzero(counts)[arrays.best_of_each(places[counts], -merit[counts])]
    return slots[best], starts[best], merit[best]


class _ByVariable:
    """Values by variable, indexed by slots of the flat model. Time derivatives read as zero."""

    shape = (0,)

    def __init__(self, node_of: Indices) -> None:
        self.values, self.node_of = np.zeros(len(node_of)), node_of

    def __getitem__(self, slots: Any) -> Floats:
        return np.where(slots % ORDERS == 0, self.values[self.node_of[slots // ORDERS]], 0.0)


def evaluate_auxiliaries(
    program: Program, p: Floats, settings: Settings, clock: Floats
) -> tuple[list[_Offer], Any]:
    """Return the start values of auxiliary variables, and those of all variables by slot.

    In `der(m * v)` the state is the product, and it starts where its factors do.
    """
    flat, system, steering = program.flat, program.system, {**settings.guess, **settings.initial}
    values, merits, offers = _ByVariable(flat.node_of), _ByVariable(flat.node_of), list[_Offer]()
    declared = np.flatnonzero(flat.start >= 0)
    steered = indices([slot for slot in steering if slot % ORDERS == 0])
    nodes = flat.node_of[joined([declared, steered // ORDERS])]
    values.values[nodes] = joined([p[flat.start[declared]], [steering[s] for s in steered]], float)
    merits.values[nodes] = np.repeat([_OWN + _DECLARED, GUESSED], [len(declared), len(steered)])
    is_differentiated = mask_of(flat.variable_count, program.differentiated)
    for batch in flat.auxiliaries:
        values.values[batch.rows] = batch.evaluate(batch.template, p, values, clock)
        merits.values[batch.rows] = merits[batch.slots].max(axis=1, initial=0)
        # What is only watched, as `x - y` is in a condition, says nothing of where a state starts.
        slots, is_state = system.slots.first[batch.rows], is_differentiated[batch.rows]
        counts = is_state | (system.unknowns.derivative[system.elimination.find_places(slots)] < 0)
        worth = merits.values[batch.rows] * is_state
        offers.append((slots[counts], values.values[batch.rows][counts], worth[counts]))
    return offers, values
