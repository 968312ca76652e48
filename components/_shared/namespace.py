"""The public namespace of a domain: its classes, and hints for the names that it lacks."""

import difflib
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

# The input that replaces each waveform in the name of a Modelica source.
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


def export_classes(namespace: dict[str, Any], *modules: ModuleType) -> list[str]:
    """Copy the public classes that the modules define into a namespace, and return their names."""
    classes = {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and name[0] != "_"
    }
    namespace.update(classes)
    return list(classes)


def _is_misspelling(name: str, choice: str) -> bool:
    """Return True if two names have the same words, apart from their spelling.

    A name with a different word, such as FirstOrderHold for ZeroOrderHold, means another part.
    """
    if name.replace("_", "").lower() == choice.replace("_", "").lower():
        return True
    typed, meant = (re.findall(r"[A-Z][a-z]*|[a-z]+|\d+", each) for each in (name, choice))
    return len(typed) == len(meant) and all(
        difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() >= 0.75
        for a, b in zip(typed, meant, strict=True)
    )


def explain_missing(
    module: dict[str, Any], sources: dict[str, str] | None = None, **others: str
) -> Callable[[str], Any]:
    """Return a module's `__getattr__`, whose error says what to write for an unknown name.

    Modelica has a source for each waveform, such as SineVoltage, where this library has one source
    with an input. `sources` maps each quantity to the start of that call, such as
    "VoltageSource(v=". `others` maps further names to their replacements.
    """
    hints = others | {
        name: f"{call}{signal})"
        for quantity, call in (sources or {}).items()
        for shape, signal in _SIGNALS.items()
        for name in (shape + quantity, quantity + shape)
    }

    def raise_missing(name: str) -> Any:
        close = " or ".join(each for each in module["__all__"] if _is_misspelling(name, each))
        hint = f" Write {hints[name]}." if name in hints else close and f" Did you mean {close}?"
        raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}.{hint}")

    return raise_missing
