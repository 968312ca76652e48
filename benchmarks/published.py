"""Deviations from the published results of the Modelica Standard Library's examples.

python benchmarks/published.py path/to/reference
"""

import importlib
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import acausal as ac

TESTS = Path(__file__).parents[1] / "tests"
sys.path[:0] = map(str, [TESTS, TESTS / "reference", TESTS / "components"])


def examples():
    """The tests build the models."""
    found = {"PID_Controller": importlib.import_module("test_blocks_control").pid_controller}
    for kind in ("", "_electrical", "_events", "_multibody"):
        for name, entry in importlib.import_module(f"test_published{kind}").MSL.items():
            found[name] = entry[0] if isinstance(entry, tuple) else entry
    return found


def our_path(column):
    path = re.sub(r"\[(\d)]", lambda index: f"[{int(index[1]) - 1}]", column)
    return path.replace("LossPower", "loss_power").replace("body.body", "body")


def row(folder, name, build):
    """The sheet gives the published run's own error for each continuous signal."""
    table = pd.read_csv(folder / f"{name}.csv", index_col="time")
    sheet = (folder / f"{name}.md").read_text("utf-8")
    own_errors = dict(re.findall(r"^\| `(\S+)` \| ([-+\de.]+) \|$", sheet, re.MULTILINE))
    model, deviations = ac.compile(build()), []
    for rtol in (1e-6, 1e-9):
        result = ac.simulate(model, table.index[-1], times=table.index, rtol=rtol)
        shares = [
            abs(result[our_path(column)] - table[column]).max() / (np.ptp(table[column]) or 1)
            for column in own_errors
        ]
        deviations.append(max(shares))
    figures = [*deviations, max(map(float, own_errors.values()))]
    return f"| {name} | {len(own_errors)} | " + " | ".join(f"{x:.1e}" for x in figures) + " |"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The mechanism has 3 redundant")
    print("| Example | Signals | Default | rtol 1e-9 | Error of the published run |")
    print("| --- | --: | --: | --: | --: |")
    for name, build in examples().items():
        print(row(Path(sys.argv[1]) / "msl", name, build))
