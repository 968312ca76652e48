"""What goes into a wheel."""

import ast
import re
import sys
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
FILES = {
    path
    for top in ("acausal", "components")
    for path in (ROOT / top).rglob("[!.]*")
    if path.is_file() and path.suffix != ".pyc"
}


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = [path.relative_to(ROOT).as_posix() for path in FILES]
    assert shipped == {re.sub("^components/", "acausal/components/", name) for name in sources}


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
