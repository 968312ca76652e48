"""Times acausal beside OpenModelica, ngspice, CasADi's IDAS and SciPy, and checks every answer.

    python benchmarks/run.py --plots plots                 # everything
    python benchmarks/run.py --quick                       # the small workloads
    python benchmarks/run.py "line(300)" --tools casadi    # any size, and some of the peers
    python benchmarks/run.py --redraw --plots plots        # from the saved figures

Each measurement has a process of its own, and they run in turn. Times are on the wall clock. The
error is the largest over 501 output points, as a share of that output's range. OpenModelica is
`omc` on PATH, or the program that the variable OMC names. A wrong answer gives the exit status 1.
"""

import argparse
import json
import sys
from pathlib import Path

from harness import comparison, plots, report, suite
from harness.cases import MILLION_PARTS, case_named
from workloads import WORKLOADS

ALL = [*WORKLOADS, MILLION_PARTS]
QUICK = ["motor", "buck", "line(100)", "ladder(300)", "plate(10)", "chain(3)"]
FIGURES = Path(__file__).parents[1] / "build" / "benchmarks.json"


def argument_parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, tools = parser.add_argument, ["acausal", *suite.PEERS]
    add("workloads", nargs="*", help=f"by default {', '.join(ALL)}")
    add("--tools", nargs="+", choices=tools, default=tools, help="acausal always runs")
    add("--quick", action="store_true", help="fewer repeats, and by default small workloads")
    add("--sweep", action="store_true", help="time the sweep of motor runs, as a full run does")
    add("--limit", type=float, default=60, help="seconds for a process; ten times that for omc")
    add("--json", type=Path, default=FIGURES, help="the raw figures; build/benchmarks.json")
    add("--plots", type=Path, metavar="FOLDER", help="draw work-precision and scaling plots")
    add("--redraw", action="store_true", help="read the figures, and measure nothing")
    add("--solver-cache", type=Path, metavar="FOLDER", help="keep the compiled solver there")
    return parser


def main():
    parser = argument_parser()
    options = parser.parse_args()
    try:
        cases = list(map(case_named, options.workloads or (QUICK if options.quick else ALL)))
        figures = json.loads(options.json.read_text()) if options.redraw else None
    except (ValueError, OSError) as error:
        parser.error(str(error))
    options.sweep |= not (options.workloads or options.quick)
    effort = comparison.QUICK if options.quick else comparison.FULL
    figures = figures or suite.measure(cases, effort, options)
    print(report.markdown(figures))
    if options.plots:
        plots.draw(figures, options.plots)
    return 1 if report.faults(figures) else 0


if __name__ == "__main__":
    sys.exit(main())
