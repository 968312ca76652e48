"""Writes components/*.pyi, from which editors complete the keywords of the library's parts.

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
from acausal.frontends.python.containers import held_items

FOLDER = Path(__file__).parents[1] / "components"
HEAD = """\
# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac"""
MODULES = {name: getattr(components, name) for name in components.__all__}


def _homes():
    """Each public class is written out in one module: if possible the one that defines it."""
    homes = {}
    for title, module in MODULES.items():
        for name in module.__all__:
            cls = getattr(module, name)
            is_own = inspect.isclass(cls) and cls.__module__.replace("._", ".") == module.__name__
            if inspect.isclass(cls) and (is_own or cls not in homes):
                homes[cls] = title, name
    return homes


HOMES = _homes()


def _name_of(cls, title):
    if cls in (ac.Component, ac.Port):
        return f"ac.{cls.__name__}"
    home, name = HOMES[cls]
    return name if home == title else f"_{home}.{name}"


def _public_bases(cls):
    public = [base for base in cls.__mro__[1:] if base in HOMES or base in (ac.Component, ac.Port)]
    return [base for base in public if not any(base in other.__mro__[1:] for other in public)]


def _members(cls):
    """What it has beyond its public bases, including what `build` makes by default."""
    inherited = {each for base in _public_bases(cls) for each in base.__mro__} | {object}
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
    earlier = [getattr(base, name) for base in _public_bases(cls) if hasattr(base, name)]
    return bool(earlier) and (not isinstance(value, ac.Port) or type(value) is type(earlier[0]))


def _type_of(value, title):
    """A quantity is `Any`: it is read as an expression or an array, and set to almost anything."""
    items = getattr(value, "items", value) if type(value).__name__ == "DeclaredList" else value
    first = next((item for _, item in held_items("", items)), None)
    if type(first) not in HOMES or not isinstance(first, ac.Port | ac.Component):
        return "Any"
    name = _name_of(type(first), title)
    return name if first is items else f"list[{name}]" if isinstance(items, list) else "Any"


def _argument(each, is_first):
    stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
    if is_first and each.name in ("self", "cls"):
        return each.name
    is_plain = isinstance(each.default, int | float) and math.isfinite(each.default)
    shown = f"{each.default:.6g}" if type(each.default) is float else repr(each.default)
    default = "" if each.default is each.empty else f" = {shown if is_plain else '...'}"
    return f"{stars}{each.name}: Any{default}"


def _function(name, arguments, result):
    # Non-breaking spaces keep each argument on one line.
    words = ", ".join(each.replace(" ", "\xa0") for each in arguments)
    text = f"def {name}({words})" + f" -> {result}: ...".replace(" ", "\xa0")
    return textwrap.fill(text, 96, subsequent_indent=" " * 4).replace("\xa0", " ")


def _plain_function(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    arguments = [_argument(each, k == 0) for k, each in enumerate(parameters)]
    return _function(name, arguments, "None" if name == "__init__" else "Any")


def _constructor(cls):
    """It takes further keywords, which a subclass may declare."""
    keywords = [_argument(each, False) for each in inspect.signature(cls).parameters.values()]
    return _function("__init__", ["self", "/", "*", *keywords, "**values: Any"], "None")


def _class(name, cls, title):
    lines = []
    for member, value in _members(cls).items():
        if inspect.isfunction(value):
            lines.append(_plain_function(member, value))
        else:
            lines.append(f"{member}: {_type_of(value, title)}")
    if issubclass(cls, ac.Component):
        lines.append(_constructor(cls))
    elif not issubclass(cls, ac.Port):
        lines.append(_plain_function("__init__", cls.__init__))
    bases = ", ".join(_name_of(base, title) for base in _public_bases(cls))
    body = textwrap.indent("\n".join(lines) or "...", " " * 4)
    return f"class {name}{f'({bases})' * bool(bases)}:\n{body}"


def _entry(name, value, title):
    if not inspect.isclass(value):
        return _plain_function(name, value) if inspect.isfunction(value) else f"{name}: Any"
    is_here = HOMES[value] == (title, name)
    return _class(name, value, title) if is_here else f"{name} = {_name_of(value, title)}"


def stub(title):
    module = MODULES[title]
    body = "\n\n".join(_entry(name, getattr(module, name), title) for name in module.__all__)
    others = [other for other in MODULES if f"_{other}." in body]
    imports = [f"from acausal.components import {other} as _{other}" for other in others]
    return "\n".join([HEAD, *imports, "", body, ""])


def stubs():
    return {f"{title}.pyi": stub(title) for title in MODULES}


if __name__ == "__main__":
    for file, text in stubs().items():
        (FOLDER / file).write_text(text, "utf-8", newline="\n")
