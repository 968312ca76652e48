"""What goes into a wheel."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_subpackage_is_listed():
    """setuptools drops one that is not, without a word."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("acausal/**/*.py")]
    assert set(listed) == {*found, "acausal.components"}
