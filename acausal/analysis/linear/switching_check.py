"""Refuses a linear response that passes through sampled parts or repeated switching."""

import contextlib

import numpy as np

from acausal.analysis.linear.open_model import OpenModel
from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.diagnostics import describe_discrete_states, describe_rows
from acausal.core.arrays import Floats, Indices, Mask, indices, joined
from acausal.core.errors import ModelError, SimulationError, collect_warnings, listing
from acausal.simulation.sensitivity.run_sensitivity import find_unlocated_jumps
from acausal.simulation.steady.influence_graph import InfluenceGraph
from acausal.simulation.stepping.integration import Integration

_MIN_STEPS, _MAX_STEPS, _WORK = 2_000, 20_000, 20_000_000  # of the trial run; steps times unknowns
_SUSTAINED = 200  # changes that count as repeated, even if they end


def refuse_events_on_the_way(open_model: OpenModel, outputs: list[int], *, over_time: bool) -> None:
    """Raise a `ModelError` if the inputs reach these slots through events that keep happening.

    The Jacobian at one point holds every event fixed. It misses all that an input does by moving
    events in time, as the duty cycle of a converter does, and all that a sampler passes on.

    `over_time` is true for the response to a lasting sine. That is also wrong if a switch which
    the inputs do not move keeps changing the gains.
    """
    program = open_model.at.program
    events = program.flat.events
    if not ((events or program.has_unlocated_switches) and open_model.inputs and outputs):
        return
    is_varied = np.isin(events.delays.seconds, open_model.dp.keys)
    if is_varied.any() and not open_model.is_steady:
        lines = [
            "An input sets the time of a delay, and the effect of that depends on the past:",
            *describe_discrete_states(program.flat, events.delays.position[is_varied]),
            "Use ac.sensitivity for its effect on a run.",
        ]
        raise ModelError("\n".join(lines))
    graph = InfluenceGraph(program, open_model.at.p, open_model.at.states)
    is_moved = graph.find_moved_by(open_model.dp.keys)
    is_seen = graph.find_seen_in(indices(outputs))
    is_between = is_suspect = is_moved & is_seen
    if over_time:
        is_suspect = is_between | graph.find_modulators(open_model.dp.keys, is_moved, is_seen)
    positions = joined([events.state_events.position, events.time_events.position])
    suspects = positions[is_suspect[graph.find_vertices(positions)]]
    sampled = events.actions.trigger[is_between[graph.actions] & (events.actions.is_sampled != 0)]
    ends = (
        f"from {listing([member.path for member in open_model.inputs], 3)} to "
        f"{listing(list(map(open_model.path, outputs)), 3)}"
    )
    switches = graph.find_switches_between(open_model.dp.keys, is_moved, is_seen)
    if switches:  # the Jacobian is right for a switch that makes only a kink
        jumping = find_unlocated_jumps(program.flat, open_model.at.p)
        switches = [own for g in switches if len(own := g.take(np.isin(g.origins, jumping)))]
    if culprits := describe_discrete_states(program.flat, sampled):
        cause = "a sampled part, which acts only at its ticks"
    elif culprits := _describe_repeated(open_model, suspects, switches):
        cause = "switching that keeps repeating, so it depends on the timing of events"
    else:
        return
    lines = [
        f"The response {ends} passes through {cause}. The slopes at one instant cannot show that:",
        *culprits,
        "Use an averaged or continuous part in its place, such as a source of duty times voltage "
        "for a switch, or blocks.PI for blocks.DiscretePI. Or simulate with a small sine at the "
        "input, and give the record to ac.estimate_response.",
    ]
    raise ModelError("\n".join(lines))


def _describe_repeated(
    open_model: OpenModel, positions: Indices, switches: list[Batch]
) -> list[str]:
    """Run on from the point, and describe the discrete states and switches that keep changing."""
    if not (len(positions) or switches):
        return []
    at, (p, settings) = open_model.at, open_model.prepare_continuation()
    size, flat = len(at.problem.z), at.program.flat
    max_steps = int(np.clip(_WORK // size, _MIN_STEPS, _MAX_STEPS))
    kept = np.arange(len(at.problem.point)) if switches else size + positions
    values = np.empty((0, len(kept)))
    with collect_warnings(), contextlib.suppress(SimulationError):
        run = Integration(at.program, p, settings, kept)
        with contextlib.suppress(SimulationError):
            run.complete(max_steps)
        values = run.read_outputs()[1]

    def is_repeated(series: Floats) -> Mask:
        changes = np.diff(series, axis=0) != 0
        is_endless = (changes[max_steps // 2 :].sum(axis=0) >= 2) & (len(series) >= max_steps)
        return np.asarray(is_endless | (changes.sum(axis=0) >= _SUSTAINED))

    held = values[:, kept.searchsorted(size + positions)]
    z, knowns = values.T[:size], values.T[size:]
    rows = joined(
        [g.origins[is_repeated(g.evaluate(g.template, p, z, knowns).T)] for g in switches]
    )
    return describe_discrete_states(flat, positions[is_repeated(held)]) + describe_rows(flat, rows)
