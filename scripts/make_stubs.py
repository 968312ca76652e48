"""Write the stubs from which editors complete the names and keywords of the library's parts.

python scripts/make_stubs.py

A type checker cannot derive keywords from declarations, so each class gets an `__init__` here.
"""

import contextlib
import inspect
import math
import textwrap
from pathlib import Path

import acausal as ac
from acausal import components
from acausal.frontends.python.language.declarations import list_items

FOLDER = Path(__file__).parents[1] / "components"
HEAD = """\
# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac"""
MODULES = {name: getattr(components, name) for name in components.__all__}


def _find_homes():
    """Return the domain and the name under which each public class is written out in full."""
    homes = {}
    for title, module in MODULES.items():
        for name in module.__all__:
            cls = getattr(module, name)
            if not inspect.isclass(cls) or cls.__name__ != name:  # a constant or an alias
                continue
            if cls.__module__.startswith(module.__name__) or cls not in homes:
                homes[cls] = title, name
    return homes


HOMES = _find_homes()


def _qualify(cls, title):
    if cls in (ac.Component, ac.Port):
        return f"ac.{cls.__name__}"
    home, name = HOMES[cls]
    return name if home == title else f"_{home}.{name}"


def _find_public_bases(cls):
    public = [base for base in cls.__mro__[1:] if base in HOMES or base in (ac.Component, ac.Port)]
    return [base for base in public if not any(base in other.__mro__[1:] for other in public)]


def _find_members(cls):
    """Return the members that the public bases lack, including those that `build` creates."""
    inherited = {each for base in _find_public_bases(cls) for each in base.__mro__} | {object}
    own = [base for base in reversed(cls.__mro__) if base not in inherited]
    members = {name: value for base in own for name, value in vars(base).items()}
    if issubclass(cls, ac.Component) and cls.build is not ac.Component.build:
        with contextlib.suppress(ac.AcausalError):
            members |= {k: v for k, v in vars(cls()).items() if not hasattr(cls, k)}
    return {
        name: value
        for name, value in members.items()
        if not name.startswith("_") and not _is_inherited(name, value, cls)
    }


def _is_inherited(name, value, cls):
    earlier = [getattr(base, name) for base in _find_public_bases(cls) if hasattr(base, name)]
    return bool(earlier) and (not isinstance(value, ac.Port) or type(value) is type(earlier[0]))


def _format_type(value, title):
    """Return a member's type. Quantities are `Any`, since they accept many kinds of value."""
    items = getattr(value, "items", value) if type(value).__name__ == "DeclaredList" else value
    first = next((item for _, item in list_items("", items)), None)
    if type(first) not in HOMES or not isinstance(first, ac.Port | ac.Component):
        return "Any"
    name = _qualify(type(first), title)
    return name if first is items else f"list[{name}]" if isinstance(items, list) else "Any"


def _format_argument(each, is_first):
    stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
    if is_first and each.name in ("self", "cls"):
        return each.name
    is_plain = isinstance(each.default, int | float) and math.isfinite(each.default)
    shown = f"{each.default:.6g}" if type(each.default) is float else repr(each.default)
    default = "" if each.default is each.empty else f" = {shown if is_plain else '...'}"
    return f"{stars}{each.name}: Any{default}"


def _format_def(name, arguments, result):
    # Non-breaking spaces keep each argument on one line.
    words = ", ".join(each.replace(" ", "\xa0") for each in arguments)
    text = f"def {name}({words})" + f" -> {result}: ...".replace(" ", "\xa0")
    return textwrap.fill(text, 96, subsequent_indent=" " * 4).replace("\xa0", " ")


def _format_function(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    arguments = [_format_argument(each, k == 0) for k, each in enumerate(parameters)]
    return _format_def(name, arguments, "None" if name == "__init__" else "Any")


def _format_constructor(cls):
    """Return the `__init__` of a part. It accepts further keywords, for the sake of subclasses."""
    keywords = [
        _format_argument(each, False) for each in inspect.signature(cls).parameters.values()
    ]
    return _format_def("__init__", ["self", "/", "*", *keywords, "**values: Any"], "None")


def _format_class(name, cls, title):
    lines = []
    for member, value in _find_members(cls).items():
        if inspect.isfunction(value):
            lines.append(_format_function(member, value))
        else:
            lines.append(f"{member}: {_format_type(value, title)}")
    if issubclass(cls, ac.Component):
        lines.append(_format_constructor(cls))
    elif not issubclass(cls, ac.Port):
        lines.append(_format_function("__init__", cls.__init__))
    bases = ", ".join(_qualify(base, title) for base in _find_public_bases(cls))
    body = textwrap.indent("\n".join(lines) or "...", " " * 4)
    return f"class {name}({bases}):\n{body}" if bases else f"class {name}:\n{body}"


def _format_entry(name, value, title):
    if not inspect.isclass(value):
        return f"{name}: Any"
    is_here = HOMES[value] == (title, name)
    return _format_class(name, value, title) if is_here else f"{name} = {_qualify(value, title)}"


def _format_stub(title):
    module = MODULES[title]
    body = "\n\n".join(_format_entry(name, getattr(module, name), title) for name in dir(module))
    others = [other for other in MODULES if f"_{other}." in body]
    imports = [f"from acausal.components import {other} as _{other}" for other in others]
    return "\n".join([HEAD, *imports, "", body, ""])


def stubs():
    return {f"{title}/__init__.pyi": _format_stub(title) for title in MODULES}


if __name__ == "__main__":
    for file, text in stubs().items():
        (FOLDER / file).write_text(text, "utf-8", newline="\n")
