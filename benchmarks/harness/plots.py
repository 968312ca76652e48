"""Work-precision and scaling plots of the figures."""

import math

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

STYLES = {
    "acausal": {"color": "black", "marker": "o", "linewidth": 2},
    "openmodelica": {"color": "#0072B2", "marker": "s"},
    "ngspice": {"color": "#D55E00", "marker": "^"},
    "casadi": {"color": "#009E73", "marker": "D"},
    "scipy": {"color": "#CC79A7", "marker": "v"},
}
MEASURES = {"solve": "Solve, s", "whole": "Whole process, s", "megabytes": "Peak memory, MB"}
SIZES = {"line": "Sections", "ladder": "Sections", "plate": "Cells on a side", "chain": "Links"}


def draw(figures, folder):
    folder.mkdir(parents=True, exist_ok=True)
    workloads = {name: found for name, found in figures["workloads"].items() if "ours" in found}
    for name, plot in {"work_precision": _work_precision, "scaling": _scaling}.items():
        if figure := plot(workloads):
            for axes in figure.axes:
                _plain_ticks(axes)
            figure.savefig(folder / f"{name}.png", dpi=110)


def _plain_ticks(axes):
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelleft=False, labelbottom=False)


def _tools(found):
    peers = {name: each for name, each in found["peers"].items() if "failure" not in each}
    return {"acausal": found["ours"]} | peers


def _grid(rows, columns):
    figure = Figure(figsize=(max(3.3 * columns, 7), 2.8 * rows + 0.4), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xscale="log", yscale="log")
        axes.grid(alpha=0.25)
    handles = [Line2D([], [], label=name, **style) for name, style in STYLES.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(STYLES), frameon=False)
    return figure, grid


def _work_precision(workloads):
    shown = {name: found for name, found in workloads.items() if "curve" in found["ours"]}
    if not shown:
        return None
    rows = math.ceil(len(shown) / 4)
    figure, grid = _grid(rows, math.ceil(len(shown) / rows))
    for axes, (name, found) in zip(grid.flat, shown.items(), strict=False):
        for tool, each in _tools(found).items():
            curve = sorted(each["curve"], key=lambda point: point["rtol"])
            errors, seconds = ([point[key] for point in curve] for key in ("error", "solve"))
            axes.plot(errors, seconds, markersize=4, **STYLES[tool])
        axes.set(title=name, xlabel="Largest error, share of the range", ylabel=MEASURES["solve"])
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    return figure


def _scaling(workloads):
    """A column for each family that ran at several sizes, all at rtol 1e-6."""
    families = {name: [w for w in workloads.values() if w["family"] == name] for name in SIZES}
    families = {name: members for name, members in families.items() if len(members) > 1}
    if not families:
        return None
    figure, grid = _grid(len(MEASURES), len(families))
    for column, (family, members) in zip(grid.T, families.items(), strict=True):
        column[0].set_title(family)
        for axes, (key, label) in zip(column, MEASURES.items(), strict=True):
            _against_size(axes, sorted(members, key=lambda found: found["size"]), key)
            axes.set(xlabel=SIZES[family], ylabel=label)
    return figure


def _against_size(axes, members, key):
    for tool, style in STYLES.items():
        points = [(w["size"], _tools(w)[tool][key]) for w in members if tool in _tools(w)]
        if points:
            axes.plot(*zip(*points, strict=True), markersize=4, **style)
    sizes = [found["size"] for found in members]
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)
