"""The public namespace of a domain: its classes, and hints for the names that it lacks."""

import difflib
import re
import sys
from collections.abc import Sequence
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


def publish(
    namespace: dict[str, Any],
    also: Sequence[str] = (),
    sources: dict[str, str] | None = None,
    **others: str,
) -> None:
    """Set `__all__`, `__dir__` and `__getattr__` of a domain, once it has imported its modules.

    Public are the classes that the domain defines outside its `interfaces`, and the names in
    `also`. Whatever else the star imports have brought along is removed.

    The error for an unknown name says what to write instead. Modelica has a source for each
    waveform, such as SineVoltage, where this library has one source with an input. `sources` maps
    each quantity to the start of that call, such as "VoltageSource(v=". `others` maps further names
    to their replacements.
    """
    domain = namespace["__name__"]
    imported = [name for name in namespace if name[0] != "_"]
    modules = {k: namespace[k] for k in sorted(imported) if f"{domain}.{k}" in sys.modules}
    public = list(also)
    for module in [modules[name] for name in modules if name != "interfaces"]:
        classes = {k: v for k, v in vars(module).items() if isinstance(v, type) and k[0] != "_"}
        public += [name for name, cls in classes.items() if cls.__module__ == module.__name__]
    for name in set(imported) - {*public, *modules}:
        del namespace[name]

    hints = others | {
        name: f"{call}{signal})"
        for quantity, call in (sources or {}).items()
        for shape, signal in _SIGNALS.items()
        for name in (shape + quantity, quantity + shape)
    }

    def raise_missing(name: str) -> Any:
        close = " or ".join(each for each in public if _is_misspelling(name, each))
        hint = f" Write {hints[name]}." if name in hints else close and f" Did you mean {close}?"
        raise AttributeError(f"module {domain!r} has no attribute {name!r}.{hint}")

    namespace.update(__all__=public, __dir__=public.copy, __getattr__=raise_missing)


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
