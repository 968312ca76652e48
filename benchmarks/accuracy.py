"""Correct digits against the tolerance, on the Test Set for IVP Solvers.

    python benchmarks/accuracy.py path/to/reference

The digits are those of the least accurate published value at the end of the run.
"""

import itertools
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from reference import test_published as problems

import acausal as ac

TOLERANCES = (1e-4, 1e-6, 1e-8, 1e-10)
STOPS = {"robertson": 1e11, "hires": 321.8122, "chemakzo": 180, "ringmod": 1e-3, "andrews": 0.03}


def cell(name, solver, rtol, reference):
    options = {"times": 2, "rtol": rtol, "solver": solver}
    result = ac.simulate(getattr(problems, name)(), STOPS[name], **options)
    is_andrews = name == "andrews"
    solution = (
        problems.andrews_solution(reference)
        if is_andrews
        else problems.published_solution(reference, name)
    )
    return f"{problems.correct_digits(result, solution):.1f} ({result.stats.steps:,})"


if __name__ == "__main__":
    print("| Problem | Solver | " + " | ".join(f"rtol {rtol:.0e}" for rtol in TOLERANCES) + " |")
    print("| --- | --- |" + " --: |" * len(TOLERANCES))
    for name, solver in itertools.product(STOPS, ("bdf", "radau")):
        cells = [cell(name, solver, rtol, Path(sys.argv[1])) for rtol in TOLERANCES]
        print(f"| {name} | {solver} | {' | '.join(cells)} |", flush=True)
