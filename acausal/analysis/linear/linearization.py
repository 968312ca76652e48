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
    point = LinearizationPoint(model, inputs, at, conditions)
    open_model = OpenModel(point, outputs, states)
    output_slots, state_slots = open_model.outputs, open_model.states
    solver_states = _find_solver_states(open_model)
    if states is None:
        state_slots = [k for k in solver_states.tolist() if open_model.path(k)[0] != REPLACED]
    output_slots = state_slots if outputs is None else output_slots
    refuse_events_on_the_way(open_model, output_slots, over_time=False)
    linearised, remarks = open_model.at, open_model.check_point()
    cut = cut_delays(linearised, find_delays(linearised))
    all_outputs = [*output_slots, *cut.slots.tolist()]  # a cut delay's input is one more output
    by_x, by_u, notes = _change_states(open_model, solver_states, state_slots, all_outputs, cut)
    proper = _remove_input_derivatives(by_x, by_u, open_model, state_slots, all_outputs, notes)
    exact, parts = _keep_active_delays(proper, cut, open_model)
    matrices, stability, added = exact.matrices, None, list[str]()
    if parts:
        matrices, stability, added, note = _approximate_delays(exact, parts)
        notes.append(note)
    if sampled := find_sampled_loops(linearised.program, linearised.p, linearised.states):
        stability = "unknown"
        notes.append(
            f"What is sampled is held in {listing(sampled)}, so the matrices hold only between its "
            "ticks and do not decide the stability of its loop."
        )
        warn(f"{notes[-1]} For the closed loop, linearise a continuous counterpart.")
    rate_slots = [slot + 1 for slot in state_slots]
    values = open_model.read_slots([*state_slots, *output_slots, *rate_slots])
    x0, y0, rates = np.split(values, [len(state_slots), len(state_slots) + len(output_slots)])
    moving = find_moving_states(linearised.problem, linearised.states, linearised.rates)
    is_at_rest = open_model.is_steady or not len(moving)
    return LinearModel(
        *matrices,
        states=[*map(open_model.path, state_slots), *added],
        inputs=[member.path for member in open_model.inputs],
        outputs=list(map(open_model.path, output_slots)),
        x0=np.pad(x0, (0, len(added))),
        u0=open_model.read_inputs(),
        y0=y0,
        units=open_model.map_units([*state_slots, *output_slots]) | dict.fromkeys(added, ""),
        title=linearised.program.flat.names.title,
        t=float(linearised.problem.knowns[TIME]),
        rates=None if is_at_rest else np.pad(rates, (0, len(added))),
        notes=[*notes, *remarks],
        names=point.names,
        provenance=point.build_provenance(),
        delayed=exact if parts else None,
        stability=stability,
    )


def _find_solver_states(open_model: OpenModel) -> Indices:
    """Return the solver's states as slots of the flat model."""
    states, unknowns = open_model.at.states, open_model.at.program.system.unknowns
    if len(states) > _MAX_STATES:
        raise ModelError(
            f"The model has {len(states):,} states, and the dense matrices of ac.linearize may "
            f"have {_MAX_STATES:,}. ac.frequency_response stays sparse at any size."
        )
    return unknowns.variable[states] * ORDERS + unknowns.order[states]


def _change_states(
    open_model: OpenModel,
    solver_states: Indices,
    state_slots: list[int],
    output_slots: list[int],
    cut: CutDelays,
) -> tuple[Floats, Floats, list[str]]:
    """Return [A; C] and [B; D] in the chosen states, and notes.

    If T and W are the Jacobians of the new states and of their time derivatives, A is W·T⁻¹. B has
    columns for each time derivative of the inputs. Each cut delay gives one more input.
    """
    count, rate_slots = len(state_slots), [slot + 1 for slot in state_slots]
    at, slots = open_model.at, indices([*state_slots, *rate_slots, *output_slots])
    rates, by_states = at.differentiate_by_states(slots)
    by_inputs = np.zeros((len(solver_states) + len(slots), 0))
    if width := (inputs := len(open_model.inputs)) + len(cut.slots):
        table = open_model.dp.table.reshape(len(open_model.dp.keys), open_model.orders, inputs)
        table = np.pad(table, ((0, 0), (0, 0), (0, width - inputs)))
        dp = SparseRows(open_model.dp.keys, table.reshape(len(table), open_model.orders * width))
        by_inputs = np.vstack(
            at.differentiate_by_parameters(dp, slots, cut.positions, range(inputs, width))
        )
    if state_slots == solver_states.tolist():
        by_x = np.vstack([rates, by_states[2 * count :]])
        by_u = np.vstack([by_inputs[:count], by_inputs[3 * count :]])
        return by_x, by_u, []
    frozen = _find_frozen_states(open_model, by_states[:count], state_slots)
    inverse = np.linalg.inv(np.vstack([by_states[:count], np.eye(len(solver_states))[frozen]]))
    by_x = add_product(0.0, np.vstack([by_states[count:], rates[frozen]]), inverse)
    rates_by_u, shifts, by_u = np.split(by_inputs, [len(solver_states), len(solver_states) + count])
    by_u = add_product(np.vstack([by_u, rates_by_u[frozen]]), -by_x[:, :count], shifts)
    kept = len(by_x) - len(frozen)
    # A frozen state matters if it would be moved, and would then affect a state or an output.
    drives = np.hstack([by_x[kept:, :count], by_u[kept:]])
    rest = SystemMatrices(by_x[kept:, count:], drives, by_x[:kept, count:], np.empty(0))
    needed = solver_states[frozen][rest.find_connected()].tolist()
    notes = []
    if paths := [path for path in map(open_model.path, needed) if path[0] != REPLACED]:
        verb = "is" if len(paths) == 1 else "are"
        notes.append(f"{listing(paths)} {verb} frozen, which changes the response.")
        warn(f"states= leaves something out: {notes[0]} Add to states= what is to move.")
    return by_x[:kept, :count], by_u[:kept], notes


def _find_frozen_states(open_model: OpenModel, by_x: Floats, state_slots: list[int]) -> Indices:
    """Return the solver's states that the chosen ones do not replace."""
    at = open_model.at
    scaled = by_x * (abs(at.problem.z[at.states]) + at.problem.nominal[at.states])
    scaled /= np.maximum(abs(scaled).max(axis=1, keepdims=True, initial=0), 1e-300)
    sizes = np.zeros(len(state_slots))
    diagonal = abs(linalg.qr(scaled.T, mode="r")[0].diagonal()) if scaled.size else sizes[:0]
    sizes[: len(diagonal)] = diagonal
    if (sizes < _DEPENDENT).any():
        k, paths = int(np.argmax(sizes < _DEPENDENT)), list(map(open_model.path, state_slots))
        others = listing(paths[:k])
        reason = (
            f"follows from {others}" if scaled[k].any() else "does not depend on any state there"
        )
        examples = listing([at.program.path(place) for place in at.states[:8]], 8, len(at.states))
        raise ModelError(
            f"In states=: {paths[k]} cannot be a state, since it {reason}. The model has "
            f"{counted(len(at.states), 'state')}{examples and ', such as ' + examples}."
        )
    if not state_slots:
        return np.arange(len(at.states))
    return np.sort(indices(linalg.qr(scaled, mode="r", pivoting=True)[1][len(state_slots) :]))


def _remove_input_derivatives(
    by_x: Floats,
    by_u: Floats,
    open_model: OpenModel,
    state_slots: list[int],
    output_slots: list[int],
    notes: list[str],
) -> SystemMatrices:
    """Shift the states to x − B₁·u, which removes u′, from the highest derivative down."""
    by_order = np.stack(np.split(by_u, open_model.orders, axis=1))
    A, C = np.split(by_x, [len(state_slots)])
    B, D = np.split(by_order, [len(state_slots)], axis=1)
    is_shifted = np.zeros(B.shape[1:], dtype=bool)
    for order in reversed(range(1, len(B))):
        is_shifted |= B[order] != 0
        B[order - 1] = add_product(B[order - 1], A, B[order])
        D[order - 1] = add_product(D[order - 1], C, B[order])
        if D[order].any():
            output, k = np.argwhere(D[order])[0]
            path = open_model.inputs[k].path
            derivative = "der(" * order + path + ")" * order
            raise ModelError(
                f"{open_model.path(output_slots[output])} follows {derivative}, a derivative of "
                f"the input {path}. That response is improper, so it has no state-space form. "
                "Choose another output, put a lag such as a resistance or a spring behind the "
                "input, or use ac.frequency_response."
            )
    if is_shifted.any():
        rows, columns = (np.flatnonzero(is_shifted.any(axis=k)) for k in (1, 0))
        states = listing([open_model.path(state_slots[k]) for k in rows])
        inputs = listing([open_model.inputs[k].path for k in columns])
        notes.append(f"The states leave out what follows {inputs} at once, in {states}; D has it.")
    return SystemMatrices(A, B[0], C, D[0])


def _keep_active_delays(
    whole: SystemMatrices, cut: CutDelays, open_model: OpenModel
) -> tuple[DelaySystem, list[str]]:
    """Drop the delays that carry no signal. Return the system, and the parts of the others."""
    outputs, inputs = (size - len(cut.slots) for size in whole.D.shape)
    is_driven = np.hstack([whole.C, whole.D])[outputs:].any(axis=1)
    kept = np.flatnonzero(is_driven & np.vstack([whole.B, whole.D])[:, inputs:].any(axis=0))
    matrices = whole.select_channels(
        [*range(outputs), *(outputs + kept).tolist()], [*range(inputs), *(inputs + kept).tolist()]
    )
    parts = find_part_paths(open_model.at.program.flat, cut.positions[kept])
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
