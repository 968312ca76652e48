"""An MkDocs hook that writes the reference of the public names and of the command line."""

import argparse
import ast
import functools
import inspect
import itertools
import logging
import re
import textwrap

import acausal as ac
from acausal.cli.flags import parser

log = logging.getLogger("mkdocs.hooks.reference")

MATHEMATICS = "Mathematical functions"
# A name goes under the longest of these that its module begins with.
TOPICS = {
    "acausal.modeling": "Building models",
    "acausal.frontends.python.language.functions": MATHEMATICS,
    "acausal.frontends.python.language.vectors": MATHEMATICS,
    "acausal.simulation": "Running",
    "acausal.data": "Tables and data",
    "acausal.report": "Running",
    "acausal": "Analysis",
    "acausal.analysis.fitting": "Fitting",
    "acausal.analysis.identification": "Fitting",
    "acausal.errors": "Errors",
}
PROPERTY = property | functools.cached_property
WIDTH = 88


def on_page_markdown(markdown, page, config, files):
    writers = {"functions and classes": names, "commands and flags": commands}
    return re.sub(r"<!-- reference: (.+) -->", lambda mark: writers[mark[1]](), markdown)


def on_post_build(config):
    if missing := undocumented():
        log.info("Public names without a docstring: %s", ", ".join(missing))


def public():
    return {name: getattr(ac, name) for name in sorted(ac.__all__, key=str.lower)}


def undocumented():
    found = public()
    for name, value in public().items():
        if inspect.isclass(value):
            found |= {f"{name}.{own}": member for own, member in _members(value).items()}
    return [name for name, value in found.items() if not value.__doc__]


def names():
    topics = {title: {} for title in TOPICS.values()}
    for name, value in public().items():
        package = max((each for each in TOPICS if value.__module__.startswith(each)), key=len)
        topics[TOPICS[package]][name] = value
    pieces = []
    for title, values in topics.items():
        if title == MATHEMATICS:  # many, with a line each
            rows = [
                (f"`{_signature(f'ac.{k}', each)}`", each.__doc__ or "")
                for k, each in values.items()
            ]
            pieces += [f"## {title}", _table("Function", rows)]
        else:
            links = ", ".join(f"[`{name}`](#ac.{name})" for name in values)
            pieces += [f"## {title}", links, *itertools.starmap(_entry, values.items())]
    return "\n\n".join(pieces)


def _entry(name, value):
    heading = f"### `{name}` {{#ac.{name}}}"
    if not (inspect.isclass(value) or inspect.isroutine(value)):
        return f"{heading}\n\nAn [`{type(value).__name__}`](#ac.{type(value).__name__})."
    pieces = [heading, _call(f"ac.{name}", value) if _is_called_by_users(value) else ""]
    pieces.append(_prose(value.__doc__))
    if inspect.isclass(value):
        pieces += _class_details(name, value)
    return "\n\n".join(filter(None, pieces))


def _is_called_by_users(value):
    """Errors and the results of analyses are only received, so their constructors are left out."""
    if not inspect.isclass(value):
        return True
    is_built = value.__module__.startswith("acausal.modeling")
    is_input = value in (ac.Experiment, ac.Normal, ac.Stepper, ac.Table, ac.Uniform)
    return is_input or (is_built and value not in (ac.Equation, ac.Expression))


def _is_public(cls):
    return cls in [value for value in public().values() if inspect.isclass(value)]


def _own_bases(cls):
    """The class and its private bases. What a public base has is listed there."""
    elsewhere = {each for base in cls.__mro__[1:] if _is_public(base) for each in base.__mro__}
    ours = [base for base in cls.__mro__ if base.__module__.startswith("acausal")]
    return [base for base in reversed(ours) if base not in elsewhere]


def _members(cls):
    held = {name: each for base in _own_bases(cls) for name, each in vars(base).items()}
    return {
        name: each if isinstance(each, PROPERTY) else getattr(cls, name)
        for name, each in sorted(held.items())
        if name[0] != "_" and (isinstance(each, PROPERTY) or inspect.isroutine(each))
    }


def _class_details(name, cls):
    members = _members(cls)
    attributes = {own: text for base in _own_bases(cls) for own, text in _attributes(base)}
    attributes |= {own: each.__doc__ for own, each in members.items() if isinstance(each, PROPERTY)}
    told = re.findall(r"\w+(?=[\w, ]*: )", (cls.__doc__ or "").partition("Attributes:")[2])
    attributes = {own: text for own, text in attributes.items() if text or own not in told}
    if base := next(filter(_is_public, cls.__mro__[1:]), None):
        yield f"It extends [`{base.__name__}`](#ac.{base.__name__})."
    yield _table("Attribute", [(f"`{own}`", text) for own, text in attributes.items() if text])
    if plain := [f"`{own}`" for own, text in attributes.items() if not text]:
        yield f"It {'also ' * any(attributes.values())}has {', '.join(plain)}."
    for own, member in members.items():
        if not isinstance(member, PROPERTY):
            yield from (_call(f"{name}.{own}", member), _prose(member.__doc__))


def _attributes(cls):
    """Python keeps no docstrings of fields, nor of what `__init__` sets, so read the source."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    setting = [each.body for each in body if getattr(each, "name", "") == "__init__"]
    for statements in (body, *setting):
        for statement, following in itertools.pairwise([*statements, None]):
            is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            pattern = r"\b([a-zA-Z]\w*)" if statements is body else r"self\.([a-zA-Z]\w*)"
            for target in _targets(statement):
                if found := re.fullmatch(pattern, ast.unparse(target)):
                    yield found[1], following.value.value if is_text else None


def _targets(statement):
    if isinstance(statement, ast.AnnAssign):
        return [statement.target]
    targets = getattr(statement, "targets", [])
    return [each for target in targets for each in getattr(target, "elts", [target])]


def _call(name, function):
    text = textwrap.fill(_signature(name, function), WIDTH, subsequent_indent="    ")
    return f"```python\n{text}\n```"


def _signature(name, function):
    """Without its annotations, most of which name private types."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return re.sub(r"<[^>]* at 0x\w+>", "...", f"{name}{inspect.Signature(parameters)}")


def _prose(docstring):
    """Sections such as `Args:` become tables."""
    paragraphs = []
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        if section := re.match(r"(Args|Attributes|Raises):\n", paragraph):
            entries = re.split(r"^ {4}(\S[^:\n]*): ", paragraph, flags=re.MULTILINE)[1:]
            rows = zip((f"`{name}`" for name in entries[::2]), entries[1::2], strict=True)
            titles = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}
            paragraphs.append(_table(titles[section[1]], list(rows)))
        else:
            paragraphs.append(paragraph if paragraph.startswith("    ") else _escaped(paragraph))
    return "\n\n".join(paragraphs)


def _escaped(text):
    pieces = text.split("`")
    pieces[::2] = [
        re.sub(r"([*|\[])", r"\\\1", piece).replace("<", "&lt;") for piece in pieces[::2]
    ]
    return "`".join(pieces)


def _table(title, rows):
    lines = [f"| {name} | {_escaped(' '.join(text.split()))} |" for name, text in rows]
    return "\n".join([f"| {title} | Meaning |", "| --- | --- |", *lines]) if rows else ""


def commands():
    """Argparse has no public way to list what a parser takes."""
    choice = next(each for each in parser()._actions if each.nargs == argparse.PARSER)
    pieces = []
    for listed in choice._choices_actions:
        flags = [each for each in choice.choices[listed.dest]._actions if each.dest != "help"]
        rows = [(f"`{_usage(flag)}`", flag.help or "") for flag in flags]
        purpose = f"{listed.help[0].upper()}{listed.help[1:]}."
        pieces += [f"## `acausal {listed.dest}`", purpose, _table("Argument", rows)]
    return "\n\n".join(pieces)


def _usage(flag):
    value = "|".join(flag.choices or ()) or flag.metavar or flag.dest.upper()
    return " ".join(flag.option_strings + [value] * (flag.nargs != 0))
