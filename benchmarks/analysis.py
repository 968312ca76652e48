"""The cost of ten sensitivities against one run, and of analyses with 100,000 states."""

import statistics
import time

import numpy as np
import workloads

import acausal as ac

MOTOR = "winding.R winding.alpha coil.L emf.k rotor.J load.J gear.ratio friction.d copper.C"
BUCK = "supply.v switch.closed.duty switch.Ron switch.Goff diode.Ron diode.Goff coil.L c.C load.R"


def spread(pattern, count):
    return [pattern.format(k * count // 10) for k in range(10)]


CASES = {
    "motor": (workloads.motor, 600, [*MOTOR.split(), "supply.v"], "load.w"),
    "buck": (workloads.buck, 0.0201, [*BUCK.split(), "initial(c.v)"], "c.v"),
    "chain(10)": (lambda: workloads.chain(10), 2, "body[*].m", "joint[0].phi"),
    "line(300)": (lambda: workloads.line(300), 5, spread("l[{}].L", 300), "load.v"),
    "ladder(10000)": (lambda: workloads.ladder(10_000), 2, spread("r[{}].R", 10_000), "c[9999].v"),
    "plate(50)": (lambda: workloads.plate(50), 2000, spread("cell[{}][0].C", 50), "cell[0][0].T"),
}


def seconds(action, repeats=5):
    """The median, after a first call that compiles."""
    action()
    times = []
    for _ in range(repeats):
        begin = time.perf_counter()
        action()
        times.append(time.perf_counter() - begin)
    return statistics.median(times)


def sensitivities(name):
    build, stop, wrt, output = CASES[name]
    model = ac.compile(build())
    run = seconds(lambda: ac.simulate(model, stop, times=501, outputs=[output])[output])
    both = seconds(lambda: ac.sensitivity(model, stop, wrt=wrt, times=501, outputs=[output]))
    print(f"{name:14} {1e3 * run:8.2f} ms {1e3 * both:8.2f} ms {both / run - 1:5.1f} extra runs")


def large():
    model, hertz = ac.compile(workloads.ladder(100_000)), np.geomspace(0.01, 1e4, 100)
    actions = {
        "100 frequencies": lambda: ac.frequency_response(model, "source.v", "c[99999].v", hertz),
        "steady state": lambda: ac.steady_state(model),
        "with stability": lambda: ac.steady_state(model).stability,
    }
    for name, action in actions.items():
        print(f"ladder(100000), {name}: {seconds(action, 1):.2f} s")


if __name__ == "__main__":
    for case in CASES:
        sensitivities(case)
    large()
