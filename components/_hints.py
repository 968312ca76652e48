"""What to write for those names of the Modelica Standard Library and SPICE that are not here."""

from __future__ import annotations

import difflib
import re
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


_OWN_RESISTOR = "It has no series resistance; put a Resistor in series."
DIODE = {
    "RS": f"{_OWN_RESISTOR} Its R is in parallel.",
    "IS": "The saturation current is Ids.",
    "TT": "The transit time is Tau.",
    "VJ": "The built-in voltage is Phi.",
    **dict.fromkeys(["CJO", "CJ0"], "The depletion capacitance is Cj."),
    **dict.fromkeys(["BV", "IBV"], "Breakdown is in ZDiode, as Bv and Ibv."),
}
BIPOLAR = {
    **dict.fromkeys(["IC", "UIC"], 'Give initial={"vcs": ...} instead.'),
    **dict.fromkeys(["RB", "RC", "RE"], _OWN_RESISTOR),
    **dict.fromkeys(["VAF", "VA"], "Give its reciprocal, 1/VAF, as Vak."),
    **dict.fromkeys(["TF", "TR"], "The transit times are Tauf and Taur."),
    **dict.fromkeys(["VJE", "VJC"], "The built-in voltages are Phie and Phic."),
    **dict.fromkeys(["MJE", "MJC"], "The grading exponents are Me and Mc."),
    "CJS": "The capacitance to the substrate is Ccs.",
}
MOSFET = {
    **dict.fromkeys(["RD", "RS", "RG"], f"{_OWN_RESISTOR} Its RDS is in parallel."),
    **dict.fromkeys(["VTO", "VT0"], "The threshold is Vt."),
    **dict.fromkeys(["CGSO", "CGDO"], "Multiply it by the width, and give that as Cgs or Cgd."),
    "KP": "Give Beta, and for SPICE's level 1 also K5=1, K2=0, dW=0 and dL=0.",
    "LD": "Give dL, which is −2·LD.",
}


def _is_misspelling(name: str, choice: str) -> bool:
    """Return whether two names agree word for word, but for their spelling.

    One other word, as in FirstOrderHold, makes it another part.
    """
    if name.replace("_", "").lower() == choice.replace("_", "").lower():
        return True
    typed, meant = (re.findall(r"[A-Z][a-z]*|[a-z]+|\d+", each) for each in (name, choice))
    return len(typed) == len(meant) and all(
        difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() >= 0.75
        for a, b in zip(typed, meant, strict=True)
    )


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
        close = " or ".join(each for each in module["__all__"] if _is_misspelling(name, each))
        hint = f" Write {hints[name]}." if name in hints else close and f" Did you mean {close}?"
        raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}.{hint}")

    return missing
