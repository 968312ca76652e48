"""The public names are kept for ever. `python tests/public_api.py` records additions."""

import inspect
import re
import subprocess
import sys

import pytest
from public_api import FILE, additions, breaks, from_text, members_of, own_classes, promises

import acausal as ac
from acausal import components
from acausal.cli.flags import parser

MODULES = [ac, components, *(getattr(components, name) for name in components.__all__)]
# Statements are only there to be yielded, and a correlation matrix counts as an array.
OPAQUE = {"Account", "Action", "Drawing", "Link", "Requirement", "When", "Correlation"}


def function_of(member):
    holders = "fget", "func", "__func__"
    return next((getattr(member, name) for name in holders if hasattr(member, name)), member)


@pytest.fixture(scope="module")
def interfaces():
    return from_text(FILE.read_text("utf-8")), promises()


def test_nothing_that_was_promised_is_gone_or_changed(interfaces):
    if found := list(breaks(*interfaces)):
        pytest.fail("\n".join(["This BREAKS users' programs. Restore it:", *found]), pytrace=False)


def test_each_addition_is_recorded(interfaces):
    if found := additions(*interfaces):
        remedy = "Make these private, or keep them for ever with `python tests/public_api.py`:"
        pytest.fail("\n".join([remedy, *found]), pytrace=False)


def test_a_break_is_told_from_an_addition():
    old = from_text("#\nf: function\n    a: argument 1 = 0\n    b: keyword = 1\ng: class\n    c: x")
    new = from_text(
        "#\nf: function\n    a: argument 1 = 2\n    d: keyword = 3\n    e: keyword, required\n"
        "h: function\n    a: argument 1, required"
    )
    assert list(breaks(old, new)) == [
        "changed: f a: argument 1 = 0 -> argument 1 = 2",
        "removed: f b",
        "removed: g",
        "now required: f e",
    ]
    assert additions(old, new) == ["added: f d", "added: f e", "added: h"]


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_its_public_names(module):
    imported = {}
    exec(f"from {module.__name__} import *", imported)
    assert imported.keys() - {"__builtins__"} == set(dir(module)) - {"__version__"}
    assert [name for name in module.__all__ if name.startswith("_")] == []


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_each_function_and_class_has_a_docstring_of_its_own(module):
    values = {name: getattr(module, name) for name in module.__all__}
    texts = {k: v.__doc__ for k, v in values.items() if inspect.isclass(v) or inspect.isfunction(v)}
    made_up = [name for name, text in texts.items() if re.fullmatch(rf"{name}\(.*\)", text or "")]
    assert [name for name, text in texts.items() if not text] + made_up == []


def test_each_method_and_property_has_a_docstring():
    classes = filter(inspect.isclass, (getattr(ac, name) for name in ac.__all__))
    members = [(cls, name) for cls in classes for name in members_of(cls)]
    assert [each for each in members if not inspect.getdoc(getattr(*each))] == []


def test_each_type_that_a_function_or_method_returns_can_be_imported():
    values = [getattr(ac, name) for name in ac.__all__]
    functions = [each for each in values if inspect.isfunction(each)]
    for cls in filter(inspect.isclass, values):
        functions += map(function_of, members_of(cls).values())
    returned = [
        function.__globals__.get(name)
        for function in functions
        for name in re.findall(r"\w+", str(function.__annotations__.get("return")))
    ]
    ours = {each.__name__ for each in returned if inspect.isclass(each) and own_classes(each)}
    assert ours - set(ac.__all__) == OPAQUE


def test_a_flag_cannot_be_abbreviated(capsys):
    assert parser().parse_args(["run", "model.py", "--stop", "1"]).stop == "1"
    with pytest.raises(SystemExit):
        parser().parse_args(["run", "model.py", "--sto", "1"])
    assert "--sto" in capsys.readouterr().err


def test_the_import_is_light():
    heavy = "matplotlib", "networkx", "pandas", "pint", "plotly"
    script = f"import sys, acausal; dir(acausal); print(sys.modules.keys() & {heavy})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stdout + done.stderr
