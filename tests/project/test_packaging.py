"""What goes into a wheel."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
FOLDERS = {
    name: ROOT / name.replace("acausal.components", "components").replace(".", "/")
    for name in SETTINGS["tool"]["setuptools"]["packages"]
}
FILES = {
    path
    for top in ("acausal", "components")
    for path in (ROOT / top).rglob("[!.]*")
    if path.is_file() and path.suffix != ".pyc"
}


def test_every_file_is_shipped():
    """setuptools drops a subpackage or a data file that is not listed, without a word."""
    data = SETTINGS["tool"]["setuptools"]["package-data"]
    shipped = {
        path
        for name, folder in FOLDERS.items()
        for pattern in ["*.py", *data.get(name, []), *data.get("*", [])]
        for path in folder.glob(pattern)
    }
    assert shipped == FILES
    assert all((folder / "__init__.py").is_file() for folder in FOLDERS.values())


def test_every_library_that_is_imported_is_declared():
    project = SETTINGS["project"]
    wanted = [*project["dependencies"]]
    for extra in ("control", "dask", "hdf5", "pandas", "suitesparse"):
        wanted += project["optional-dependencies"][extra]
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in wanted}
    declared |= {"acausal", "distributed", "mpl_toolkits", "sksparse"}  # named otherwise on PyPI
    imported = set()
    for path in [path for path in FILES if path.suffix == ".py"]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names - declared == set()
