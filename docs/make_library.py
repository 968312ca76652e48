"""Write the library's reference pages from its classes.

python docs/make_library.py
"""

import copy
import inspect
import math
from pathlib import Path

import numpy as np

import acausal as ac
from acausal import components
from acausal.frontends.python.language.class_body import DeclaredList
from acausal.frontends.python.language.declarations import Declaration, Shaped, list_items

FOLDER = Path(__file__).with_name("library")
NOTICE = "<!-- Written by docs/make_library.py. Edit the classes, not this page. -->"
ORDER = ac.Port, ac.Option, ac.Parameter, ac.Input, ac.Output, ac.Discrete, ac.Variable
STEEL = components.magnetic.SoftMagnetic(mu_i=1, B_my_max=1, c_a=0, c_b=0, n=1)
# Keywords for the parts that need some in order to be created, or to declare all their members.
EXAMPLES = {
    "IdealTransformer": {"consider_magnetization": True},
    "StateSpace": {"A": [[0]], "B": [[1]], "C": [[1]], "D": [[0]]},
    "TransferFunction": {"b": [1], "a": [1, 1]},
    "FlexibleStructure": {"M": [[1]], "K": [[1]]},
}


def modules():
    return {name: getattr(components, name) for name in components.__all__}


def classes_of(module):
    found = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    return {name: cls for name, cls in found.items() if inspect.isclass(cls)}


def _find_built_members(cls):
    """Return the members that `build` declares. The first entry of a list stands for the list."""
    if cls is components.magnetic.SoftMagnetic:
        return _find_instance_members(components.magnetic.Cuboid(material=STEEL))
    if not issubclass(cls, ac.Component) or cls.build is ac.Component.build:
        return {}
    return _find_instance_members(cls(**EXAMPLES.get(cls.__name__, {})))


def _find_instance_members(part):
    members = {}
    for name, value in vars(part).items():
        items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        first = next((item for _, item in list_items(name, items)), None)
        is_new = not name.startswith("_") and not hasattr(type(part), name)
        if is_new and isinstance(first, Declaration | ac.Port):
            member = members[name if first is value else f"{name}[k]"] = copy.copy(first)
            vars(member).update(dict.fromkeys({"default", "start"} & vars(member).keys()))
    return members


def members_of(cls):
    """Return a class's declarations by name. The first entry of a vector stands for the vector."""
    members = {}
    for name, value in {k: v for base in cls.__mro__[::-1] for k, v in vars(base).items()}.items():
        if isinstance(value, Shaped):
            sizes = "".join(f"[{getattr(size, '_name', size)}]" for size in value._sizes)
            keywords = {k: v for k, v in value._keywords.items() if np.ndim(v) == 0}
            members[name + sizes] = value.kind(*value._arguments, **keywords)
        elif isinstance(value, DeclaredList):
            entries = dict(list_items(name, value.items))
            members[f"{name}[{len(entries)}]"] = _merge_defaults(list(entries.values()))
        elif isinstance(value, Declaration | ac.Port | ac.Option) and not name.startswith("_"):
            members[name] = value
    members |= _find_built_members(cls)
    return dict(sorted(members.items(), key=lambda item: _rank(item[1])))


def _merge_defaults(entries):
    defaults = [vars(entry).get("default") for entry in entries]
    if not all(type(each) is float for each in defaults) or len(set(defaults)) == 1:
        return entries[0]
    shown = copy.copy(entries[0])
    shown.default = tuple(defaults)
    return shown


def _rank(member):
    return next(k for k, kind in enumerate(ORDER) if isinstance(member, kind))


def _format_value(value):
    if type(value) is object or value is None:
        return ""
    return f"{value:.6g}".replace("inf", "∞") if isinstance(value, float) else f"`{value!r}`"


def _format_bounds(member):
    low, high = getattr(member, "min", -math.inf), getattr(member, "max", math.inf)
    if math.isfinite(low) and math.isfinite(high):
        return f"{low:g} to {high:g}"
    return f"≥ {low:g}" if math.isfinite(low) else f"≤ {high:g}" if math.isfinite(high) else ""


def _make_row(name, member):
    if isinstance(member, ac.Port):
        kind = type(member).__name__
        open_values = ", ".join(
            f"{k} = {_format_value(v)}" for k, v in (member._unconnected or {}).items()
        )
        return name, f"optional {kind}" if open_values else kind, "", open_values, "", member._doc
    if isinstance(member, ac.Option):
        return name, "option", "", _format_value(member.default), "", member.doc
    default = member.default if isinstance(member, ac.Parameter | ac.Input) else member.start
    unit = f"`{member.unit}`" if member.unit else ""
    return (
        name,
        type(member).__name__.lower(),
        unit,
        _format_value(default),
        _format_bounds(member),
        member.doc,
    )


def _format_docstring(text):
    """Return a docstring as Markdown, with `*` and `<` escaped outside of code."""
    lines = inspect.cleandoc(text).splitlines()
    return "\n".join(line if line.startswith("    ") else _escape(line) for line in lines)


def _escape(text):
    pieces = text.split("`")
    pieces[::2] = [piece.replace("*", r"\*").replace("<", "&lt;") for piece in pieces[::2]]
    return "`".join(pieces)


def _format_class(name, cls):
    lines = [f"## {name}", "", _format_docstring(cls.__doc__), ""]
    if rows := [_make_row(*item) for item in members_of(cls).items()]:
        lines += ["| Name | Kind | Unit | Default | Bounds | Meaning |", "| --- " * 6 + "|"]
        for own, *cells in rows:
            cells = [_escape(cell).replace("|", r"\|") for cell in cells]
            lines.append(f"| `{own}` | " + " | ".join(cells) + " |")
    return "\n".join(lines).rstrip()


def _format_domain(name, module):
    classes = classes_of(module)
    links = ", ".join(f"[{each}](#{each.lower()})" for each in classes)
    sections = [_format_class(*item) for item in classes.items()]
    return (
        "\n\n".join([NOTICE, f"# `{name}`", _format_docstring(module.__doc__), links, *sections])
        + "\n"
    )


def _format_index():
    rows = [
        f"| [`{name}`]({name}.md) | {', '.join(classes_of(module))} |"
        for name, module in modules().items()
    ]
    table = "\n".join(["| Module | Classes |", "| --- | --- |", *rows])
    return (
        "\n\n".join([NOTICE, "# The library", _format_docstring(components.__doc__), table]) + "\n"
    )


def pages():
    return {"index.md": _format_index()} | {
        f"{name}.md": _format_domain(name, m) for name, m in modules().items()
    }


if __name__ == "__main__":
    for file, text in pages().items():
        (FOLDER / file).write_text(text, "utf-8")
