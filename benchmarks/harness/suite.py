"""All the measurements of one run."""

import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from peers.modelica import OpenModelica
from peers.spice import Ngspice

from harness.comparison import compare
from harness.processes import NoAnswer
from harness.python_tools import Acausal, Casadi, Scipy

PEERS = {peer.name: peer for peer in (OpenModelica, Ngspice, Casadi, Scipy)}


def find_peers(names, folder, limit):
    """Those that are installed, and a sentence on each of the others."""
    peers = [kind(folder, limit) for name, kind in PEERS.items() if name in names]
    absent = [peer for peer in peers if not peer.is_installed()]
    missing = [f"{peer.name} is missing, and left out. To get it: {peer.remedy}" for peer in absent]
    return [peer for peer in peers if peer not in absent], missing


def measure(cases, effort, options):
    """The figures are saved after each workload, so that an interrupted run keeps them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = Acausal(folder, options.limit)
        peers, missing = find_peers(options.tools, folder, options.limit)
        for sentence in missing:
            print(sentence, file=sys.stderr)
        figures = {"machine": _machine(), "missing": missing, "workloads": {}, "faults": []}
        figures["versions"] = {tool.name: tool.version() for tool in (ours, *peers)}
        figures["first_run"] = ours.compile_solver(options.solver_cache or folder / "solver")
        if options.sweep:
            _sweep(ours, figures)
        for case in cases:
            is_named = bool(options.workloads)
            figures["workloads"][case.name] = compare(case, ours, peers, effort, is_named)
            options.json.parent.mkdir(parents=True, exist_ok=True)
            options.json.write_text(json.dumps(figures))
    return figures


def _sweep(ours, figures):
    """Seconds on one core and on two, where a process can be held to those."""
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        return
    try:
        runs = [ours.python(["-m", "harness.motor_sweep", cores], ours.limit) for cores in "12"]
        figures["sweep"] = [float(run.text.split()[-1]) for run in runs]
    except NoAnswer as reason:
        figures["faults"].append(f"the sweep {reason}")


def _machine():
    system = f"{platform.system()} on {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"
