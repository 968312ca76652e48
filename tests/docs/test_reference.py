"""Every public name is in the reference and has a docstring, and nothing else looks public."""

import functools
import inspect
import re
import subprocess
import sys

import pytest
from code_blocks import ROOT

import acausal as ac
from acausal import components

MODULES = [ac, components, *(getattr(components, name) for name in components.__all__)]
CLASSES = [each for each in (getattr(ac, name) for name in ac.__all__) if inspect.isclass(each)]


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert set(re.findall(r"(?:::: acausal|`ac)\.(\w+)", page)) == set(ac.__all__)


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
    # A dataclass without a docstring gets its signature as one.
    generated = [name for name, text in texts.items() if re.fullmatch(rf"{name}\(.*\)", text or "")]
    assert [name for name, text in texts.items() if not text] + generated == []


def test_each_method_and_property_has_a_docstring():
    """The reference leaves out a member that has none."""
    wrappers = property | functools.cached_property | classmethod | staticmethod
    undocumented = [
        f"{cls.__name__}.{name}"
        for cls in CLASSES
        for base in cls.__mro__
        if base.__module__.startswith("acausal")
        for name, member in vars(base).items()
        if inspect.isfunction(member) or isinstance(member, wrappers)
        if not name.startswith("_") and not inspect.getdoc(getattr(cls, name))
    ]
    assert undocumented == []


def test_the_import_is_light():
    heavy = "matplotlib", "networkx", "pandas", "pint", "plotly"
    script = f"import sys, acausal; dir(acausal); print(sys.modules.keys() & {heavy})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stdout + done.stderr
