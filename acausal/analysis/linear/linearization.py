"""`ac.linearize`: the state-space form of a model at one point, in states of the user's choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import linalg

from acausal.analysis.dynamics.delay_systems import (
    CutDelays,
    DelaySystem,
    cut_delays,
    estimate_pade_band,
    find_delays,
)
from acausal.analysis.dynamics.kinks import warn_of_kinks
from acausal.analysis.dynamics.poles import Stability, compute_poles, judge_stability
from acausal.analysis.dynamics.zeros import SystemMatrices, add_product
from acausal.analysis.linear.linear_model import LinearModel
from acausal.analysis.linear.linearization_point import LinearizationPoint, PointOptions
from acausal.analysis.linear.open_model import OpenModel
from acausal.analysis.linear.switching_check import refuse_events_on_the_way
from acausal.core.arrays import Floats, Indices, indices
from acausal.core.errors import ModelError, counted, listing, warn
from acausal.core.knowns import TIME
from acausal.frontends.python.component import Component
from acausal.ir.names import ORDERS, REPLACED
from acausal.simulation.model import Model
from acausal.simulation.sensitivity.point_sensitivity import SparseRows
from acausal.simulation.steady.influence_graph import find_part_paths, find_sampled_loops
from acausal.simulation.steady.steady_equations import find_moving_states

_MAX_STATES = 5_000
_DEPENDENT = 1e-10
_PADE_ORDERS = 8, 16, 32


def linearize(
    model: Component | Model,
    inputs: Any = None,
    outputs: Any = None,
    *,
    at: Any = None,
    states: Any = None,
    start: object = None,
    parameters: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
) -> LinearModel:
    """Return the linear model for small departures from one point, from exact derivatives.

    Args:
        inputs: Each is cut loose from what drives it, and keeps the value that it has there.
            In a dict each has a value, as for `simulate`.
        outputs: Variables, their derivatives, or formulas. By default they are the states.
        at: An operating point, "steady", `result.at(t)`, or a dict with values of some variables
            and inputs. By default it is the model's start.
        states: The variables or formulas that are to be the states, in order; in a dict each has
            a name. The solver's states that they do not replace are frozen.

    The other arguments are those of `simulate`.
    """
    conditions = PointOptions(start, parameters, initial, guess, variants, rtol, atol)
    located = LinearizationPoint(model, inputs, at, conditions)
    opened = OpenModel(located, outputs, states)
    read, chosen = opened.outputs, opened.states
    own = _find_solver_states(opened)
    if states is None:
        chosen = [slot for slot in own.tolist() if opened.path(slot)[0] != REPLACED]
    read = chosen if outputs is None else read
    refuse_events_on_the_way(opened, read, over_time=False)
    program, problem = opened.at.program, opened.at.problem
    remarks = warn_of_kinks(program, problem) + opened.list_notes()
    cut = cut_delays(opened.at, find_delays(opened.at))
    seen = [*read, *cut.slots.tolist()]
    by_x, by_u, notes = _change_states(opened, own, chosen, seen, cut)
    proper = _remove_input_derivatives(by_x, by_u, opened, chosen, seen, notes)
    exact, parts = _keep_active_delays(proper, cut, opened)
    matrices, stability, added = exact.matrices, None, list[str]()
    if parts:
        matrices, stability, added, note = _approximate_delays(exact, parts)
        notes.append(note)
    if sampled := find_sampled_loops(opened.at.program, opened.at.p, opened.at.states):
        stability = "unknown"
        notes.append(
            f"What is sampled is held in {listing(sampled)}, so the matrices hold only between its "
            "ticks and do not decide the stability of its loop."
        )
        warn(f"{notes[-1]} For the closed loop, linearise a continuous counterpart.")
    values = opened.read([*chosen, *read, *(slot + 1 for slot in chosen)])
    x0, y0, rates = np.split(values, [len(chosen), len(chosen) + len(read)])
    moving = find_moving_states(problem, opened.at.states, opened.at.rates)
    is_at_rest = opened.is_steady or not len(moving)
    return LinearModel(
        *matrices,
        states=[*map(opened.path, chosen), *added],
        inputs=[member.path for member in opened.inputs],
        outputs=list(map(opened.path, read)),
        x0=np.pad(x0, (0, len(added))),
        u0=opened.read_inputs(),
        y0=y0,
        units=opened.map_units([*chosen, *read]) | dict.fromkeys(added, ""),
        title=program.flat.names.title,
        t=float(problem.knowns[TIME]),
        rates=None if is_at_rest else np.pad(rates, (0, len(added))),
        notes=[*notes, *remarks],
        names=located.names,
        provenance=located.build_provenance(),
        delayed=exact if parts else None,
        stability=stability,
    )


def _find_solver_states(opened: OpenModel) -> Indices:
    """Return the solver's states as slots of the flat model."""
    states, unknowns = opened.at.states, opened.at.program.system.unknowns
    if len(states) > _MAX_STATES:
        raise ModelError(
            f"The model has {len(states):,} states, and the dense matrices of ac.linearize may "
            f"have {_MAX_STATES:,}. ac.frequency_response stays sparse at any size."
        )
    return unknowns.variable[states] * ORDERS + unknowns.order[states]


def _change_states(
    opened: OpenModel, own: Indices, chosen: list[int], read: list[int], cut: CutDelays
) -> tuple[Floats, Floats, list[str]]:
    """Return [A; C] and [B; D] in the chosen states, and notes.

    If T and W are the Jacobians of the new states and of their time derivatives, A is W·T⁻¹. B has
    columns for each time derivative of the inputs. Each cut delay gives one more input.
    """
    count, slots = len(chosen), indices([*chosen, *(slot + 1 for slot in chosen), *read])
    rates, by_states = opened.at.differentiate_by_states(slots)
    by_inputs = np.zeros((len(own) + len(slots), 0))
    if width := (inputs := len(opened.inputs)) + len(cut.slots):
        table = opened.dp.table.reshape(len(opened.dp.keys), opened.orders, inputs)
        table = np.pad(table, ((0, 0), (0, 0), (0, width - inputs)))
        dp = SparseRows(opened.dp.keys, table.reshape(len(table), opened.orders * width))
        by_inputs = np.vstack(
            opened.at.differentiate_by_parameters(dp, slots, cut.positions, range(inputs, width))
        )
    if chosen == own.tolist():
        by_x = np.vstack([rates, by_states[2 * count :]])
        by_u = np.vstack([by_inputs[:count], by_inputs[3 * count :]])
        return by_x, by_u, []
    frozen = _find_frozen_states(opened, by_states[:count], chosen)
    inverse = np.linalg.inv(np.vstack([by_states[:count], np.eye(len(own))[frozen]]))
    by_x = add_product(0.0, np.vstack([by_states[count:], rates[frozen]]), inverse)
    own_by_u, shifts, by_u = np.split(by_inputs, [len(own), len(own) + count])
    by_u = add_product(np.vstack([by_u, own_by_u[frozen]]), -by_x[:, :count], shifts)
    kept = len(by_x) - len(frozen)
    # A frozen state matters if it would be moved, and would then affect a state or an output.
    drives = np.hstack([by_x[kept:, :count], by_u[kept:]])
    rest = SystemMatrices(by_x[kept:, count:], drives, by_x[:kept, count:], np.empty(0))
    needed = own[frozen][rest.find_connected()].tolist()
    notes = []
    if paths := [path for path in map(opened.path, needed) if path[0] != REPLACED]:
        verb = "is" if len(paths) == 1 else "are"
        notes.append(f"{listing(paths)} {verb} frozen, which changes the response.")
        warn(f"states= leaves something out: {notes[0]} Add to states= what is to move.")
    return by_x[:kept, :count], by_u[:kept], notes


def _find_frozen_states(opened: OpenModel, by_x: Floats, chosen: list[int]) -> Indices:
    """Return the solver's states that the chosen ones do not replace."""
    at = opened.at
    scaled = by_x * (abs(at.problem.z[at.states]) + at.problem.nominal[at.states])
    scaled /= np.maximum(abs(scaled).max(axis=1, keepdims=True, initial=0), 1e-300)
    sizes = np.zeros(len(chosen))
    diagonal = abs(linalg.qr(scaled.T, mode="r")[0].diagonal()) if scaled.size else sizes[:0]
    sizes[: len(diagonal)] = diagonal
    if (sizes < _DEPENDENT).any():
        k = int(np.argmax(sizes < _DEPENDENT))
        others = listing(list(map(opened.path, chosen[:k])))
        reason = (
            f"follows from {others}" if scaled[k].any() else "does not depend on any state there"
        )
        own = listing([at.program.path(place) for place in at.states[:8]], 8, len(at.states))
        raise ModelError(
            f"In states=: {opened.path(chosen[k])} cannot be a state, since it {reason}. The model "
            f"has {counted(len(at.states), 'state')}{own and ', such as ' + own}."
        )
    if not chosen:
        return np.arange(len(at.states))
    return np.sort(indices(linalg.qr(scaled, mode="r", pivoting=True)[1][len(chosen) :]))


def _remove_input_derivatives(
    by_x: Floats,
    by_u: Floats,
    opened: OpenModel,
    chosen: list[int],
    read: list[int],
    notes: list[str],
) -> SystemMatrices:
    """Shift the states to x − B₁·u, which removes u′, from the highest derivative down."""
    by_order = np.stack(np.split(by_u, opened.orders, axis=1))
    (A, C), (B, D) = np.split(by_x, [len(chosen)]), np.split(by_order, [len(chosen)], axis=1)
    is_shifted = np.zeros(B.shape[1:], dtype=bool)
    for order in reversed(range(1, len(B))):
        is_shifted |= B[order] != 0
        B[order - 1] = add_product(B[order - 1], A, B[order])
        D[order - 1] = add_product(D[order - 1], C, B[order])
        if D[order].any():
            output, k = np.argwhere(D[order])[0]
            path = opened.inputs[k].path
            raise ModelError(
                f"{opened.path(read[output])} follows {'der(' * order}{path}{')' * order}, a "
                f"derivative of the input {path}. That response is improper, so it has no "
                "state-space form. Choose another output, put a lag such as a resistance or a "
                "spring behind the input, or use ac.frequency_response."
            )
    if is_shifted.any():
        states = listing([opened.path(chosen[k]) for k in np.flatnonzero(is_shifted.any(axis=1))])
        inputs = listing([opened.inputs[k].path for k in np.flatnonzero(is_shifted.any(axis=0))])
        notes.append(f"The states leave out what follows {inputs} at once, in {states}; D has it.")
    return SystemMatrices(A, B[0], C, D[0])


def _keep_active_delays(
    whole: SystemMatrices, cut: CutDelays, opened: OpenModel
) -> tuple[DelaySystem, list[str]]:
    """Drop the delays that carry no signal. Return the system, and the parts of the others."""
    outputs, inputs = (size - len(cut.slots) for size in whole.D.shape)
    is_driven = np.hstack([whole.C, whole.D])[outputs:].any(axis=1)
    kept = np.flatnonzero(is_driven & np.vstack([whole.B, whole.D])[:, inputs:].any(axis=0))
    matrices = whole.select_channels(
        [*range(outputs), *(outputs + kept).tolist()], [*range(inputs), *(inputs + kept).tolist()]
    )
    parts = find_part_paths(opened.at.program.flat, cut.positions[kept])
    return DelaySystem(matrices, cut.seconds[kept]), parts


def _approximate_delays(
    exact: DelaySystem, parts: list[str]
) -> tuple[SystemMatrices, Stability, list[str], str]:
    """Find the lowest Padé order that has the stability of the exact system.

    Return its matrices, that stability, the paths of the added states, and a note.
    """
    stability, paths = exact.judge_stability(), listing(list(dict.fromkeys(parts)))
    for order in _PADE_ORDERS:
        matrices = exact.approximate(order)
        if stability in ("unknown", judge_stability(compute_poles(matrices.A))):
            break
    else:
        raise ModelError(
            f"The delay in {paths} is too long against the dynamics of its loop for a state-space "
            f"form: the model is {stability}, and its approximations are not. Use "
            "ac.frequency_response and ac.steady_state, which take delays exactly."
        )
    states = [
        f"{part}.pade[{parts[:k].count(part) * order + j}]"
        for k, part in enumerate(parts)
        for j in range(order)
    ]
    note = (
        f"In the matrices, the delay in {paths} is a Padé approximant of order {order}, which "
        f"holds up to {estimate_pade_band(order, exact.seconds.max()):.2g} Hz."
    )
    warn(f"{note} It has no finite number of states. Frequency response and stability are exact.")
    return matrices, stability, states, note
