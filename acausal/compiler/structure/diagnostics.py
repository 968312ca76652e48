"""Explains a singular model in the modeller's terms."""

from collections.abc import Iterator

import numpy as np

from acausal.compiler.flat.batches import select_rows
from acausal.compiler.flat.flat_model import BALANCE, FlatModel
from acausal.compiler.structure.equations import EquationSet, find_factors
from acausal.compiler.structure.mechanisms import describe_redundancy
from acausal.compiler.structure.nodal import Island, NodalSystem
from acausal.core.arrays import Indices, Mask, joined, mask_of
from acausal.core.errors import ModelError, counted, listing
from acausal.ir.model_ir import Imbalance
from acausal.ir.names import ORDERS
from acausal.sparse.matching import match
from acausal.symbolic.calculus import DELAY
from acausal.tables.parameter_array import ParameterArray

_MAX_SHOWN, _MAX_SHOWN_VALUES = 8, 16


def explain_singularity(equations: EquationSet) -> ModelError:
    """Name the over- and underdetermined parts (Dulmage and Mendelsohn 1958)."""
    flat = equations.flat
    rows, columns, _ = equations.entries
    matching = match(rows, columns, equations.shape)
    surplus = equations.find_written_rows(np.flatnonzero(matching.find_overdetermined_rows()))
    free = equations.unknowns[matching.find_underdetermined_columns()]
    row_count, count = equations.shape
    problem = "is singular: its equations do not determine its variables"
    if row_count != count:
        counts = f"{counted(row_count, 'equation')} for {counted(count, 'variable')}"
        problem = f"is unbalanced: it has {counts}"
    lines = [f"The model {flat.names.title!r} {problem}."]
    is_involved = _find_parts_at(flat, free)
    is_involved[flat.row_part[surplus[flat.row_part[surplus] >= 0]]] = True
    suspects = [imbalance for imbalance in flat.imbalances if is_involved[imbalance.parts].any()]
    suspects = suspects or (flat.imbalances if row_count != count else [])
    lines += [_describe_imbalance(flat, imbalance) for imbalance in suspects[:3]]
    if len(surplus):
        lines += ["These equations repeat or contradict each other:"]
        lines += describe_rows(flat, surplus, joined([imbalance.parts for imbalance in suspects]))
    if len(free):
        lines += [f"Too few equations are left for: {describe_variables(flat, free)}."]
    if zeros := describe_parameters(flat, equations.coefficients.values, surplus, only_zeros=True):
        lines += [f"Zero values take variables out of them: {zeros}."]
    if not suspects:
        lines.append(_suggest_remedy(flat, surplus))
        # With library parts, the mistake is usually in a connection.
        if places := flat.topology.find_connecting_lines(np.flatnonzero(is_involved))[:3]:
            lines += ["They are connected at:", *(f"  {place}" for place in places)]
    return ModelError("\n".join(lines))


def _suggest_remedy(flat: FlatModel, surplus: Indices) -> str:
    sources = flat.row_source[surplus]
    if BALANCE in sources:
        return (
            "A prescribed flow has nowhere to go, as with current sources in series or a force on "
            "nothing. Connect an open port, remove a source, or add a path such as a resistance, "
            "a capacity or a mass."
        )
    if len(np.unique(flat.row_part[surplus])) > 1:
        return (
            "These parts form a loop of sources: they prescribe the same potential twice, as "
            "voltage sources in parallel do. Remove one, or put a resistance or a spring between."
        )
    return "Replace an equation that repeats the others by one for the variables that lack one."


def describe_parameters(
    flat: FlatModel, p: ParameterArray, rows: Indices, only_zeros: bool = False
) -> str:
    """List the values of the parameters that the rows read, and then the others of their parts."""
    batches, named = select_rows(flat.batches, mask_of(flat.row_count, rows)), flat.parameters.named
    if only_zeros:
        factors = [b.parameters[:, list(find_factors(b.template))].ravel() for b in batches]
        chosen = np.intersect1d(joined(factors), named[p[named] == 0])
    else:
        read = np.intersect1d(joined([batch.parameters.ravel() for batch in batches]), named)
        owners = flat.names.find_parameter_owners(named)
        others = np.setdiff1d(named[np.isin(owners, flat.row_part[rows])], read)
        unused = [flat.names.find_input_parameter(each) for each in flat.driven_inputs]
        chosen = joined([read, others[~np.isin(others, unused)]])
    stated = [
        f"{flat.names.parameter_path(k)} = {'a table' if p.is_table(k) else format(p[k], 'g')}"
        for k in chosen[:_MAX_SHOWN_VALUES]
    ]
    return listing(stated, _MAX_SHOWN_VALUES, total=len(chosen))


def explain_missing_derivative(flat: FlatModel, function: str, rows: Indices) -> ModelError:
    if function == DELAY:
        problem = "a delayed signal"
        remedy = "Delay the derivative instead, or put a lag such as a resistance after it."
    else:
        problem = f"an equation that calls {function}, and {function} has no derivative"
        remedy = (
            "Give it one, as in @ac.external(derivative=...). For a second derivative, make that "
            "function an ac.external with a derivative of its own."
        )
    heading = f"The model needs the time derivative of {problem}:"
    return ModelError("\n".join([heading, *describe_rows(flat, rows), remedy]))


def list_cautions(flat: FlatModel, system: NodalSystem) -> Iterator[str]:
    """Yield warnings about a model that can run, but may not do what the modeller expects."""
    if system.islands:
        yield describe_islands(flat, system.islands)
    if flat.mechanism.redundancy.count:
        yield f"The mechanism has {describe_redundancy(flat)}"
    if len(system.differentiated_switches):
        lines = [
            "The model needs the time derivative of an equation that switches unannounced:",
            *describe_rows(flat, system.differentiated_switches),
            "If its value jumps there, the result misses the impulse. Use ac.where without "
            "ac.no_event; for a mere kink use ac.minimum, ac.maximum or abs.",
        ]
        yield "\n".join(lines)
    if lonely := _find_uncompensated(flat):
        lines = ["The model runs only because its parts make up for each other's equations:"]
        yield "\n".join(lines + [_describe_imbalance(flat, imbalance) for imbalance in lonely[:3]])


def _find_uncompensated(flat: FlatModel) -> list[Imbalance]:
    """Return the suspect imbalances. It is fine for a part to write equations for its subparts."""
    excess = {
        flat.names.paths[part]: imbalance.equations - imbalance.needed
        for imbalance in flat.imbalances
        for part in imbalance.parts
    }
    nested = set()
    for path in filter(None, excess):
        outer = ["", *[path[:at] for at, sign in enumerate(path) if sign == "."]]
        if found := [each for each in outer if each in excess]:
            nested.update([*found, path])
    paths = flat.names.paths
    return [each for each in flat.imbalances if any(paths[k] not in nested for k in each.parts)]


def describe_rows(flat: FlatModel, rows: Indices, first: Indices | None = None) -> list[str]:
    """Return an indented line for each source line among the rows, with the parts that use it."""
    rows = np.unique(rows)
    is_suspect = np.isin(flat.row_part[rows], [] if first is None else first)
    rows = rows[np.lexsort((flat.row_source[rows] == BALANCE, ~is_suspect))]
    sources = flat.row_source[rows]
    lines = []
    distinct = list(dict.fromkeys(sources.tolist()))
    for source in distinct[:_MAX_SHOWN]:
        members = rows[sources == source]
        places = list(dict.fromkeys(_describe_place(flat, row) for row in members[:4]))
        where = listing(places, total=len(places) + len(members[4:]))
        lines.append(f"  {where}: {flat.sources[source]}")
    if len(distinct) > _MAX_SHOWN:
        parts = np.unique(flat.row_part[rows[np.isin(sources, distinct[_MAX_SHOWN:])]])
        names = [flat.names.describe_part(part) for part in parts[parts >= 0][:_MAX_SHOWN]]
        more = listing(names, total=int((parts >= 0).sum()))
        lines.append(f"  and more, in {more or 'connections'}")
    return lines


def describe_discrete_states(flat: FlatModel, positions: Indices) -> list[str]:
    """Return an indented line for each source line of these discrete states, with its parts."""
    parts_of: dict[int, dict[int, None]] = {}
    for part, source in map(flat.events.find_origin, positions.tolist()):
        parts_of.setdefault(source, {})[part] = None
    lines = []
    for source, parts in list(parts_of.items())[:_MAX_SHOWN]:
        places = [flat.names.describe_part(part) for part in list(parts)[:4]]
        lines.append(f"  {listing(places, total=len(parts))}: {flat.sources[source]}")
    return lines


def describe_variables(flat: FlatModel, variables: Indices) -> str:
    """List the paths of variables, with those of ports last."""
    is_port = np.isin(flat.names.collect_attribute("role", "U8")[variables], ("across", "through"))
    shown = variables[np.argsort(is_port, kind="stable")][:_MAX_SHOWN]
    return listing([flat.names.variable_path(v) for v in shown], total=len(variables))


def describe_islands(flat: FlatModel, islands: list[Island]) -> str:
    lines = []
    for island in islands[:3]:
        parts = np.flatnonzero(_find_parts_at(flat, island.nodes))
        paths = [flat.names.paths[part] or flat.names.title for part in parts[:_MAX_SHOWN]]
        lines.append(
            f"The island of {listing(paths, total=len(parts))} is floating: nothing grounds or "
            f"fixes it. {flat.names.variable_path(island.reference)} is taken as its reference."
        )
    if len(islands) > 3:
        lines.append(f"There are {len(islands) - 3:,} more.")
    return " ".join([*lines, "To choose the reference, connect a ground or a fixed point."])


def _find_parts_at(flat: FlatModel, nodes: Indices) -> Mask:
    variables = np.flatnonzero(mask_of(flat.variable_count, nodes)[flat.node_of])
    owners = flat.names.find_variable_owners(variables)
    return mask_of(len(flat.names.paths), owners)


def _describe_place(flat: FlatModel, row: int) -> str:
    if flat.row_part[row] >= 0:
        return flat.names.describe_part(flat.row_part[row])
    flows = joined([batch.slots[batch.rows == row].ravel() for batch in flat.batches]) // ORDERS
    ports = [flat.names.variable_path(flow).rpartition(".")[0] for flow in flows[:4]]
    if len(flows) == 1:
        return f"the unconnected port {ports[0]}"
    return f"the connection of {listing(ports, total=len(flows))}"


def _describe_imbalance(flat: FlatModel, imbalance: Imbalance) -> str:
    paths = [flat.names.paths[part] or flat.names.title for part in imbalance.parts[:4]]
    excess = imbalance.equations - imbalance.needed
    name = flat.names.get_declarations(imbalance.parts[0]).class_name
    remedy, place = imbalance.source.text, imbalance.source.place
    return (
        f"{listing(paths, total=len(imbalance.parts))} ({name}) "
        f"has {counted(imbalance.equations, 'equation')} and needs {imbalance.needed}, "
        "one for each variable and each flow of a port: "
        f"{abs(excess)} too {'many' if excess > 0 else 'few'}. "
        + (f"{remedy}  ({place})" if place else remedy)
    )
