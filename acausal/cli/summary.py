"""What `acausal run` prints."""

from __future__ import annotations

from acausal.core.cards import unit_text
from acausal.core.errors import counted
from acausal.simulation.result import Result

_MAX_ROWS = 20


class RunSummary:
    """The final, lowest and highest value of a run's main variables.

    With `--times`, the extremes take a repetition of the run. So the text is made only when it is
    printed: by then the files are safe, and a page among them has already found the extremes.
    """

    def __init__(self, result: Result) -> None:
        self._result = result

    def __str__(self) -> str:
        result = self._result
        stats, ending = result.stats, f" ({result.terminated})" if result.terminated else ""
        events = f", {counted(stats.events, 'event')}" if stats.events else ""
        heading = (
            f"Simulated {result._title!r} to t = {result.final.t:g} s{ending}, in "
            f"{counted(stats.steps, 'step')}{events} and {stats.seconds:.2g} s."
        )
        if not (paths := result._default_paths()[:_MAX_ROWS]):
            return heading
        extremes = result._extremes_for_summary(paths)
        rows = [["", "at the end", *([] if extremes is None else ["lowest", "highest"])]]
        for k, path in enumerate(paths):
            values = [result.final[path], *([] if extremes is None else extremes[k])]
            unit = unit_text(result._unit(path))
            rows.append([path, *(f"{value:.7g} {unit}".rstrip() for value in values)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([heading, *lines])
