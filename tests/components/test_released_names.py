"""The library keeps every name of the release 0.1.0.

Each line of `released_names.txt` is `domain.Class | ports | keywords | other members`. The file was
written from that release, and is never regenerated.
"""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import acausal as ac
from acausal import components

pytestmark = pytest.mark.quick

LINES = Path(__file__).with_name("released_names.txt").read_text("utf-8").splitlines()
RELEASED = {title.strip(): groups for title, *groups in (line.split("|") for line in LINES)}
STEEL = {"mu_i": 1000, "B_my_max": 1, "c_a": 0, "c_b": 0, "n": 2}
# The keywords that a class needs in order to be created, or to declare all of its members.
KEYWORDS = {
    "BatteryCell": {"R": [1], "C": [1]},
    "Cuboid": {"material": components.magnetic.SoftMagnetic(**STEEL)},
    "FlexibleStructure": {"M": [[1]], "K": [[1]], "dofs_t": [0]},
    "IdealTransformer": {"consider_magnetization": True},
    "Multisine": {"f": [1]},
    "SoftMagnetic": STEEL,
    "StateSpace": {"A": [[0]], "B": [[1]], "C": [[1]]},
    "TransferFunction": {"b": [1], "a": [1, 1]},
    "ZerosAndPoles": {"z": [-1, 1j, -1j], "p": [-2, 2j, -2j]},
}


def list_names(value):
    """Return the names of a class's ports, of its keywords, and of its other public members."""
    if not inspect.isclass(value):
        return set(), set(), set()
    instance = value(**KEYWORDS.get(value.__name__, {}))
    members = {name for name in dir(instance) if name[0] != "_"} - set(dir(ac.Component))
    ports = {name for name in members if is_port(getattr(instance, name))}
    keywords = set(inspect.signature(value).parameters) - {"initial", "guess"}
    keywords = keywords if isinstance(instance, ac.Component) else set()
    return ports, keywords, members - ports - keywords


def is_port(value):
    return isinstance(value[0] if isinstance(value, list) and value else value, ac.Port)


@pytest.mark.parametrize("domain", sorted({title.split(".")[0] for title in RELEASED}))
def test_no_released_name_is_gone(domain):
    module, missing = getattr(components, domain), []
    for title, groups in RELEASED.items():
        if title.startswith(f"{domain}."):
            name = title.split(".")[1]
            assert name in module.__all__
            for released, present in zip(groups, list_names(getattr(module, name)), strict=True):
                missing += [f"{title}.{each}" for each in released.split() if each not in present]
    assert missing == []


@pytest.mark.parametrize("domain", components.__all__)
def test_a_domain_can_be_the_first_that_a_program_uses(domain):
    program = f"import acausal.components as c; print(*c.{domain}.__all__)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == getattr(components, domain).__all__
