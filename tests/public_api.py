"""Lists the public interface. After an addition, record it in `public_api.txt` with

    python tests/public_api.py

Each line is one promise, and belongs to the line above it that is indented less. The text holds no
annotation and no address, so it is the same on every Python.
"""

import argparse
import ast
import dataclasses
import functools
import inspect
import runpy
import textwrap
from collections import abc
from pathlib import Path

import acausal as ac
from acausal import components
from acausal.cli.flags import parser
from acausal.io.readers.options import Options
from acausal.simulation.config.run_config import OPTIONS, SECTIONS

FILE = Path(__file__).with_suffix(".txt")
HEADER = "# Written by `python tests/public_api.py`. A release may add lines, and not change any.\n"
INDENT = "    "
# Users only receive the other classes, so their constructors are private.
CONSTRUCTED = (
    *(ac.Component, ac.Port, ac.Parameter, ac.Variable, ac.Option),
    *(ac.Table, ac.Experiment, ac.Normal, ac.Uniform, ac.Stepper),
)
PROTOCOLS = "__call__", "__contains__", "__float__", "__getitem__", "__iter__", "__len__"
FOREIGN_BASES = Exception, KeyboardInterrupt, UserWarning, abc.Mapping, abc.Sequence, list
declared_in = runpy.run_path(str(FILE.parents[1] / "docs" / "make_library.py"))["members_of"]


def promises():
    """Each promise by its path, such as ("acausal.simulate", "rtol")."""
    found = {}
    for name in sorted(ac.__all__):
        found |= _of_value(f"acausal.{name}", getattr(ac, name))
    for module in map(functools.partial(getattr, components), sorted(components.__all__)):
        for name in sorted(module.__all__):
            found |= _of_value(f"{module.__name__}.{name}", getattr(module, name))
    of_files = {(f.name,): _keyword(f.default) for f in dataclasses.fields(Options)}
    found |= _under("options of acausal.read", "keywords", of_files)
    found |= _under("--config", "file", {(key,): "key" for key in sorted([*OPTIONS, *SECTIONS])})
    return found | _of_command("acausal", parser())


def as_text(found):
    lines = [f"{INDENT * (len(path) - 1)}{path[-1]}: {text}\n" for path, text in found.items()]
    return HEADER + "".join(lines)


def from_text(text):
    found, path = {}, ()
    for line in text.splitlines()[1:]:
        name, _, promise = line.strip().partition(": ")
        path = (*path[: (len(line) - len(line.lstrip())) // len(INDENT)], name)
        found[path] = promise
    return found


def breaks(old, new):
    """What a program that was written for the old interface could stumble over."""
    for path, promise in old.items():
        if path not in new and (len(path) == 1 or path[:-1] in new):
            yield f"removed: {' '.join(path)}"
        elif new.get(path, promise) != promise:
            yield f"changed: {' '.join(path)}: {promise} -> {new[path]}"
    for path, promise in new.items():
        if path not in old and path[:-1] in old and promise.endswith("required"):
            yield f"now required: {' '.join(path)}"


def additions(old, new):
    outermost = [path for path in new if path not in old and (len(path) == 1 or path[:-1] in old)]
    return [f"added: {' '.join(path)}" for path in outermost]


def members_of(cls):
    """Its public methods and properties, with those of its bases."""
    every = {name: each for base in own_classes(cls)[::-1] for name, each in vars(base).items()}
    kinds = property | functools.cached_property | classmethod | staticmethod
    return {
        name: each
        for name, each in sorted(every.items())
        if name[0] != "_" and (inspect.isfunction(each) or isinstance(each, kinds))
    }


def attributes_of(cls):
    """Its public fields, and what its methods set on `self`."""
    found = set()
    for base in own_classes(cls):
        tree = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        found |= {each.target.id for each in tree.body if isinstance(each, ast.AnnAssign)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                found |= {node.attr} if ast.unparse(node.value) == "self" else set()
    return sorted(name for name in found - members_of(cls).keys() if name[0] != "_")


def own_classes(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith("acausal")]


def _under(name, promise, children):
    return {(name,): promise} | {(name, *path): text for path, text in children.items()}


def _of_value(name, value):
    if inspect.isfunction(value):
        return _under(name, "function", _arguments(value))
    if not inspect.isclass(value):
        return {(name,): f"constant = {_shown(value)}"}
    is_part = value.__module__.startswith("acausal.components")
    return _under(name, "class", _bases(value) | (_of_part if is_part else _of_class)(value))


@functools.cache
def _public_classes():
    modules = ac, *(getattr(components, name) for name in components.__all__)
    values = [getattr(module, name) for module in modules for name in module.__all__]
    return {value for value in values if inspect.isclass(value)}


def _bases(cls):
    known = _public_classes() | set(FOREIGN_BASES)
    return {(f"({base.__name__})",): "base" for base in cls.__mro__[1:] if base in known}


def _of_class(cls):
    found = {}
    if issubclass(cls, CONSTRUCTED):
        found |= _under("__init__", "method", _arguments(cls.__init__))
    for name in PROTOCOLS:
        if any(name in vars(base) for base in own_classes(cls)):
            found[name,] = "method"
    found |= {(name,): "attribute" for name in attributes_of(cls)}
    found |= _of_members(cls, members_of(cls))
    return dict(sorted(found.items(), key=lambda entry: entry[0][0]))


def _of_members(cls, members):
    found = {}
    for name, member in members.items():
        if isinstance(member, property | functools.cached_property):
            found[name,] = "attribute"
        else:
            found |= _under(name, "method", _arguments(getattr(cls, name)))
    return found


def _of_part(cls):
    declared = cls._members if issubclass(cls, ac.Port) else declared_in(cls)
    found = {(name,): _declaration(each) for name, each in sorted(declared.items())}
    for base in own_classes(cls):
        if base.__module__.startswith("acausal.components") and "__init__" in vars(base):
            keywords = _arguments(base.__init__).items()
            found = {k: text for k, text in keywords if text.startswith("keyword")} | found
    own = {name: each for name, each in members_of(cls).items() if not hasattr(ac.Component, name)}
    return found | _of_members(cls, own)


def _declaration(member):
    if isinstance(member, ac.Port):
        domain = member._domain.__module__.rpartition(".")[2].strip("_")
        return f"{'optional ' * bool(member._unconnected)}port, {domain} {type(member).__name__}"
    if isinstance(member, ac.Option):
        is_required = type(member.default) is object
        return "option, required" if is_required else f"option = {_shown(member.default)}"
    text = type(member).__name__.lower() + f" [{member.unit}]" * bool(member.unit)
    value = member.default if isinstance(member, ac.Parameter | ac.Input) else member.start
    if value is None:
        return text + ", required" * isinstance(member, ac.Parameter | ac.Input)
    return f"{text} = {_shown(value)}"


def _arguments(function):
    found = {}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found["*" if each.kind is each.VAR_POSITIONAL else "**",] = "any number"
        elif each.kind is each.KEYWORD_ONLY:
            found[each.name,] = _keyword(each.default)
        else:
            only = ", by position" * (each.kind is each.POSITIONAL_ONLY)
            found[each.name,] = f"argument {position}{only}{_default(each.default)}"
    return found


def _keyword(default):
    return f"keyword{_default(default)}"


def _default(value):
    is_required = value is inspect.Parameter.empty or type(value) is object
    return ", required" if is_required else f" = {_shown(value)}"


def _shown(value):
    """The last digits of a number may depend on the platform, and a formula may be rearranged."""
    if isinstance(value, ac.Expression) and not repr(value).isidentifier():
        return "a formula"
    if isinstance(value, float):
        return f"{value:.12g}"
    return f"({', '.join(map(_shown, value))})" if isinstance(value, tuple) else repr(value)


def _of_command(name, command):
    """Argparse has no public way to list what a parser takes."""
    flags, others = {}, {}
    for action in command._actions:
        if action.nargs == argparse.PARSER:
            for word, each in action.choices.items():
                others |= _of_command(f"{name} {word}", each)
            continue
        text = "switch" if action.nargs == 0 else "takes a value"
        text += ", repeats" * isinstance(action, argparse._AppendAction)
        if action.default and action.default != argparse.SUPPRESS:
            text += f" = {_shown(action.default)}"
        choices = {(choice,): "choice" for choice in action.choices or ()}
        for flag in action.option_strings or [action.dest]:
            flags |= _under(flag, text + ", required" * action.required, choices)
    return _under(name, "command", flags) | others


if __name__ == "__main__":
    pinned = from_text(FILE.read_text("utf-8")) if FILE.exists() else {}
    present = promises()
    print(*breaks(pinned, present), *additions(pinned, present), sep="\n")
    FILE.write_text(as_text(present), "utf-8", newline="\n")
