"""The figures as Markdown."""

from harness.targets import verdicts

TIMES = "build", "solve", "whole"
LEGEND = (
    "In brackets is a peer's figure over ours at rtol 1e-6. The last three columns have acausal at "
    "the loosest rtol at which its error is no larger than that peer's."
)


def markdown(figures):
    versions = ", ".join(f"{name} {version}" for name, version in figures["versions"].items())
    parts = [f"{versions}; {figures['machine']}.", *figures["missing"]]
    parts += [_measurements(figures["workloads"]), LEGEND, _references(figures["workloads"])]
    parts += [_targets(figures), *(f"WRONG: {fault}" for fault in faults(figures))]
    return "\n\n".join(parts)


def faults(figures):
    workloads = figures["workloads"].items()
    found = [f"{name}: {fault}" for name, each in workloads for fault in each["faults"]]
    return found + figures["faults"]


def _table(titles, rows, text_columns):
    rule = ["---"] * text_columns + ["--:"] * (len(titles) - text_columns)
    padded = [[*row, *[""] * (len(titles) - len(row))] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, rule, *padded])


def _measurements(workloads):
    titles = ["Workload", "Tool", "Build, s", "Solve, s", "Whole, s", "Memory, MB", "Error"]
    titles += ["Matched rtol (error)", "Our solve, s", "Our whole, s"]
    rows = []
    for name, found in workloads.items():
        if ours := found.get("ours"):
            rows.append([name, "acausal", *_cells(ours)])
            rows += [
                [name, tool, *_peer_cells(each, ours)] for tool, each in found["peers"].items()
            ]
    return _table(titles, rows, 2)


def _cells(found):
    error = "" if found["error"] is None else f"{found['error']:.1e}"
    error += " WRONG" if found["fault"] else ""
    return [*(_number(found[key]) for key in TIMES), f"{found['megabytes']:,.0f}", error]


def _peer_cells(peer, ours):
    if "failure" in peer:
        return [peer["failure"]]
    *figures, error = _cells(peer)
    keyed = zip(figures, (*TIMES, "megabytes"), strict=True)
    cells = [*(f"{cell} ({_ratio(peer, ours, key)})" for cell, key in keyed), error]
    if not (matched := peer.get("matched")):
        return [*cells, "not reached"]
    cells.append(f"{matched['rtol']:.0e} ({matched['error']:.1e})")
    return cells + [f"{_number(matched[k])} ({_ratio(peer, matched, k)})" for k in TIMES[1:]]


def _number(value, digits=3):
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _ratio(peer, ours, key):
    return f"{_number(peer[key] / ours[key], 2)}×"


def _references(workloads):
    def check(found):
        if not (other := found.get("cross_check")):
            return "none"
        return f"{other['tool']} to {other['difference']:.0e}"

    checks = "; ".join(f"{name}, {check(found)}" for name, found in workloads.items())
    return f"The reference is acausal at a tight tolerance. Its cross-checks: {checks}."


def _targets(figures):
    words = {True: "met", False: "**missed**", None: "not measured"}
    rows = [[*verdict[:3], words[verdict.is_met]] for verdict in verdicts(figures)]
    return _table(["Measure", "Target", "Reached", "Verdict"], rows, 4)
