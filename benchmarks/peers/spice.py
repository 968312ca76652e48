"""ngspice, which gets the netlists of `netlists.py`."""

import re
import shutil
from typing import ClassVar

import numpy as np
from harness import processes
from harness.cases import POINTS
from harness.tool import ColdRun, Tool, repeated_solves

from peers import netlists

# Options, and the longest step in output intervals: the quickest that keep the final values. Gear's
# method is slower and less accurate than the trapezoidal rule on all, and fails on buck.
SETTINGS = {
    "motor": ("", 100),
    "buck": ("trtol=500", 1),
    "line": ("", 1),
    "ladder": ("", 10),
    "plate": ("", 10),
}

DECK = """* {name}
{parts}
.options reltol={rtol} vntol={atol} abstol={atol} method=trap noinit {options}
.control
save {probes}
tran {step} {stop} 0 {longest_step} uic
rusage all
linearize
set wr_singlescale numdgt=15
wrdata values.txt {probes}
quit
.endc
.end
"""


class Ngspice(Tool):
    name = "ngspice"
    remedy = "apt-get install ngspice, or your system's equivalent"
    families = "motor", "buck", "line", "ladder", "plate"
    largest: ClassVar[dict] = {"ladder": 100_000}

    def is_installed(self):
        return shutil.which("ngspice") is not None

    def version(self):
        return re.search(r"ngspice-(\S+)", processes.run(["ngspice", "-v"], self.limit).text)[1]

    def cold_run(self, case, rtol):
        """The build is all but the analysis: mostly reading the netlist, but not writing it."""
        (self.folder / "deck.cir").write_text(self._deck(case, rtol))
        (self.folder / "values.txt").unlink(missing_ok=True)
        finished = processes.run(["ngspice", "-n", "-b", "deck.cir"], self.limit, self.folder)
        if "aborted" in finished.text or not (self.folder / "values.txt").exists():
            raise processes.failure(finished.text)
        solve = float(re.search(r"Total analysis time.*= *(\S+)", finished.text)[1])
        values = np.loadtxt(self.folder / "values.txt")[:POINTS, 1:].T
        whole = finished.seconds
        return ColdRun(max(whole - solve, 0), solve, whole, finished.megabytes, values)

    def solves(self, case, rtols, budget):
        def solve(rtol):
            run = self.cold_run(case, rtol)
            return run.solve, run.values

        return [repeated_solves(lambda r=r: solve(r), budget) for r in rtols]

    def _deck(self, case, rtol):
        parts, nodes = getattr(netlists, case.family)(*case.arguments)
        options, longest_step = SETTINGS[case.family]
        step = case.stop / (POINTS - 1)
        return DECK.format(
            name=case.name,
            parts="\n".join(parts),
            rtol=rtol,
            atol=rtol / 100,
            options=options,
            probes=" ".join(f"v({node})" for node in nodes),
            step=step,
            stop=case.stop,
            longest_step=longest_step * step,
        )
