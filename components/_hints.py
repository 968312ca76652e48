"""What to write for those names of the Modelica Standard Library that this one lacks."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

INIT_TYPE = {
    "init_type": 'Give initial={"y": ...} for an output, or initial={"der(y)": 0} for a settled '
    'start, with the state in place of y; for a whole model, simulate with initial="steady".'
}

_SIGNALS = {
    "Constant": "5",
    "Signal": "block",
    "Table": "ac.Table(times, values)",
    "Step": "blocks.Step(height=..., start_time=...)",
    "Ramp": "blocks.Ramp(height=..., duration=...)",
    "Sine": "blocks.Sine(amplitude=..., f=...)",
    "Cosine": "blocks.Cosine(amplitude=..., f=...)",
    "ExpSine": "blocks.ExpSine(amplitude=..., f=..., damping=...)",
    "Pulse": "blocks.Pulse(amplitude=..., period=..., duty=...)",
    "SawTooth": "blocks.SawTooth(amplitude=..., period=...)",
    "Trapezoid": "blocks.Trapezoid(amplitude=..., period=..., width=...)",
}
_SIGNALS |= {"Fixed": _SIGNALS["Constant"], "Prescribed": _SIGNALS["Signal"]}


def explain_missing(
    module: dict[str, Any], sources: dict[str, str], **others: str
) -> Callable[[str], Any]:
    """A module's `__getattr__`. `sources` has the opening of a call for each quantity."""
    hints = others | {
        name: f"{call}{signal})"
        for quantity, call in sources.items()
        for shape, signal in _SIGNALS.items()
        for name in (shape + quantity, quantity + shape)
    }

    def missing(name: str) -> Any:
        close = " or ".join(difflib.get_close_matches(name, module["__all__"]))
        hint = f" Write {hints[name]}." if name in hints else close and f" Did you mean {close}?"
        raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}.{hint}")

    return missing
