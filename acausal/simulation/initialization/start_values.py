"""Where each unknown starts, unless a hard condition or a constraint decides."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.poses import assemble
from acausal.core.arrays import (
    Floats,
    Indices,
    Mask,
    best_of_each,
    floats,
    indices,
    joined,
    mask_of,
    positions,
)
from acausal.ir.names import MINUS_ONE_PARAMETER, ORDERS
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

# How much a value counts against another one for the same unknown.
_DECLARED, _NONZERO, _OWN, _DIFFERENTIATED, _CARRIED, _GUESSED, _HARD = 1, 1, 2, 4, 9, 10, 20

Offer = tuple[Indices, Floats, Any]
"""Slots, values for them, and the merit of each."""


class Defaults(NamedTuple):
    z: Floats
    merit: Floats
    """Per place in z. Zero where nobody has said anything."""
    slots: Indices
    """Per place in z, the numbered slot whose value it has taken."""
    variables: Indices
    """Those that the modeller differentiated, with their own defaults and the ranks of those."""
    values: Floats
    ranks: Indices
    assembled: Indices = indices([])
    """The places that belong to the pose of a mechanism."""
    has_moved_joints: bool = False
    released: Indices = indices([])
    """The places whose defaults a hard condition on their part has set aside."""
    shared: Indices = indices([])
    """Those of them that have equal ranks, and share the change between them."""


def is_declared(merit: Floats) -> Mask:
    """Whether a value with this merit is a declared start, and nothing that a run has given."""
    return (merit > 0) & (merit < _CARRIED)


def is_guessed(merit: Floats) -> Mask:
    """Return whether a value with this merit comes from `guess=`."""
    return np.equal(merit, _GUESSED)


def with_released_fixed(given: Defaults, is_released: Mask, found: Floats) -> Defaults:
    """Return the defaults with each released variable as a hard condition at the value it took."""
    values = np.where(is_released, found, given.values)
    return given._replace(values=values, ranks=np.where(is_released, _HARD, given.ranks))


def in_z(program: Program, p: Floats, slots: Indices, values: Floats) -> tuple[Indices, Floats]:
    """The places and values in z that give these slots these values."""
    elimination = program.system.elimination
    aliases, places = elimination.aliases, elimination.place_of(slots)
    scales = np.where(places > GROUND, p[aliases.scale[slots]], 1.0)
    return places, (values - p[aliases.offset[slots]]) / scales


def defaults(program: Program, p: Floats, settings: Settings, clock: Floats) -> Defaults:
    """From declared start values, then guesses, an earlier state, and hard conditions."""
    offers = helper_values(program, p, settings, clock)[0] if program.flat.auxiliaries else []
    offers += _given(program, settings)
    given = Defaults(*_for_places(program, p, offers), *_for_variables(program, p, offers))
    if program.flat.mechanism and settings.carried is None:
        return _assemble(program, p, settings, given)
    return given


def _assemble(program: Program, p: Floats, settings: Settings, given: Defaults) -> Defaults:
    """A mechanism's defaults become a pose that fits together. Frames only follow the joints."""
    flat, system = program.flat, program.system
    pose = assemble(flat.mechanism.whole or flat, p, settings.initial, settings.guess)
    if pose is None:
        return given
    places, values = in_z(program, p, system.slots.first[pose[0]], pose[1])
    places, values = places[places > GROUND], values[places > GROUND]
    has_moved = (abs(values - given.z[places]) > 1e-9)[system.unknowns.is_preferred[places]].any()
    given.z[places] = values
    frames = system.elimination.place_of(system.slots.first[flat.mechanism.poses])
    frames = frames[(frames > GROUND) & ~system.unknowns.is_preferred[frames]]
    given.merit[frames] *= ~is_declared(given.merit[frames])
    slots, aliases = system.slots.first[given.variables], system.elimination.aliases
    own = system.elimination.place_of(slots)
    follows = np.isin(own, places)  # as a damper follows the angle of its joint
    given.values[follows] = (p[aliases.scale[slots]] * given.z[own] + p[aliases.offset[slots]])[
        follows
    ]
    lines = positions(flat.variable_count, pose[0])[flat.node_of[given.variables]]
    given.values[lines >= 0] = pose[1][lines[lines >= 0]]
    given.ranks[np.isin(given.variables, flat.mechanism.poses) & (given.ranks < _CARRIED)] = 0
    return given._replace(assembled=places, has_moved_joints=bool(has_moved))


def _for_places(program: Program, p: Floats, offers: list[Offer]) -> tuple[Floats, Floats, Indices]:
    variables, merits = _declared(program, p)
    declared = program.system.slots.first[variables], p[program.flat.start[variables]], merits
    z, merit = np.zeros((2, len(program.system.unknowns)))
    winners = np.full(len(z), GROUND)
    for slots, values, worth in [declared, *offers]:
        places, values = in_z(program, p, slots, values)
        wins = (places > GROUND) & np.isfinite(values) & (worth >= merit[places])
        z[places[wins]], merit[places[wins]] = values[wins], worth[wins]
        winners[places[wins]] = slots[wins]
    return z, merit, winners


def _for_variables(
    program: Program, p: Floats, offers: list[Offer]
) -> tuple[Indices, Floats, Indices]:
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
    return program.differentiated, own_values[slots], indices(ranks[slots])


def _given(program: Program, settings: Settings) -> list[Offer]:
    offers: list[tuple[Indices, Floats, int]] = []
    if settings.carried is not None:
        slots, values = settings.carried
        is_state = np.isin(slots, program.differentiated * ORDERS)
        offers += [(slots[~is_state], values[~is_state], _CARRIED)]
        offers += [(slots[is_state], values[is_state], _CARRIED + _DIFFERENTIATED)]
    for given, merit in ((settings.guess, _GUESSED), (settings.initial, _HARD)):
        offers.append((indices(list(given)), floats(list(given.values())), merit))
    numbered = [(program.system.slots.of(k), v, merit) for k, v, merit in offers if len(k)]
    return [(k[k >= 0], v[k >= 0], np.full((k >= 0).sum(), merit)) for k, v, merit in numbered]


def _declared(program: Program, p: Floats) -> tuple[Indices, Indices]:
    """For each unknown, the variable whose declared start counts, and its merit."""
    flat, system = program.flat, program.system
    aliases = system.elimination.aliases
    variables = np.flatnonzero(flat.start >= 0)
    slots = system.slots.first[variables]
    places = system.elimination.place_of(slots)
    is_differentiated = mask_of(flat.variable_count, program.differentiated)[variables]
    # The start of an algebraic variable steers the search. It sets a state only if the two are one,
    # if it is itself preferred as a state, or if a state at zero would take it to zero too.
    is_same = (aliases.scale[slots] <= MINUS_ONE_PARAMETER) | (p[flat.start[variables]] != 0)
    is_same &= p[aliases.offset[slots]] == 0
    is_same |= flat.names.collect_attribute("preferred", np.bool_)[variables]
    counts = (places > GROUND) & (is_differentiated | is_same | (system.unknowns.rate[places] < 0))
    merit = _DECLARED + _NONZERO * (p[flat.start[variables]] != 0)
    merit += _OWN * (flat.balance_row[flat.node_of[variables]] < 0)
    merit += _DIFFERENTIATED * is_differentiated
    best = best_of_each(places[counts], -merit[counts])
    return variables[counts][best], merit[counts][best]


class _ByVariable:
    """Reads like z, for slots of the flat model. Derivatives read as zero."""

    shape = (0,)

    def __init__(self, values: Floats, node_of: Indices) -> None:
        self.values, self.node_of = values, node_of

    def __getitem__(self, slots: Any) -> Floats:
        return np.where(slots % ORDERS == 0, self.values[self.node_of[slots // ORDERS]], 0.0)


def helper_values(
    program: Program, p: Floats, settings: Settings, clock: Floats
) -> tuple[list[Offer], Any]:
    """In `der(m * v)` the state is the product: it starts where its factors do."""
    flat, steering = program.flat, {**settings.guess, **settings.initial}
    values, merits = (_ByVariable(np.zeros(flat.variable_count), flat.node_of) for _ in range(2))
    declared = np.flatnonzero(flat.start >= 0)
    steered = indices([slot for slot in steering if slot % ORDERS == 0])
    nodes = flat.node_of[joined([declared, steered // ORDERS])]
    values.values[nodes] = joined([p[flat.start[declared]], [steering[s] for s in steered]], float)
    merits.values[nodes] = np.repeat([_OWN + _DECLARED, _GUESSED], [len(declared), len(steered)])
    offers: list[Offer] = []
    system, is_differentiated = program.system, mask_of(flat.variable_count, program.differentiated)
    for group in flat.auxiliaries:
        values.values[group.rows] = group.evaluate(group.template, p, values, clock)
        merits.values[group.rows] = merits[group.slots].max(axis=1, initial=0)
        slots = program.system.slots.first[group.rows]
        # What is only watched, as `x - y` is in a condition, says nothing of where a state starts.
        is_state = is_differentiated[group.rows]
        counts = is_state | (system.unknowns.rate[system.elimination.place_of(slots)] < 0)
        worth = merits.values[group.rows] * is_state
        offers.append((slots[counts], values.values[group.rows][counts], worth[counts]))
    return offers, values
