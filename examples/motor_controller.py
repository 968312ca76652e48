"""A motor controller's thermal model is fitted to one test, and validated on two others.

It predicts another power well. With the airflow restricted it fails, and the residuals show how.
The measurements are synthetic. `acausal fit` and `acausal validate` take this file too.
"""

import io
import sys

import numpy as np
from acausal.components import thermal as th

import acausal as ac

model = m = ac.System("motor controller")
stop = 2400  # seconds

m.loss = th.HeatSource(Q_flow=20)
m.case = th.HeatCapacitor(C=100, initial={"T": "25 degC"})
m.sink = th.ThermalResistor(R=1)
m.air = th.TemperatureSource(T="25 degC")
m.connect(m.loss.port, m.case.port, m.sink.port_a)
m.connect(m.sink.port_b, m.air.port)

noise = np.random.default_rng(0)


def bench_test(name, watts, R=3, C=160):
    """A synthetic record: the exact warming, with 0.2 K of noise."""
    t = np.linspace(0, stop, 241)
    celsius = 25 + watts * R * (1 - np.exp(-t / (R * C))) + noise.normal(0, 0.2, len(t))
    return ac.Experiment(
        t, {"loss.Q_flow": watts}, {"case.T": celsius}, units={"case.T": "degC"}, name=name
    )


# The command line looks for these four names.
experiments, estimate = [bench_test("20 W", 20)], ["sink.R", "case.C"]
validation, limits = [bench_test("15 W", 15)], {"case.T": "0.5 K"}

if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # the reports have a ±, which ASCII lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    fit = ac.fit(model, experiments, estimate)
    print(fit, end="\n\n")

    tests = [*validation, bench_test("15 W, restricted airflow", 15, R=3.6)]
    check = ac.validate(model, tests, fit, limits=limits)
    print(check, end="\n\n")
    check.plot(file="motor_controller.png")

    print("At 25 W, with the errors of the fit:")
    print(ac.propagate(model, "steady", fit, outputs=["case.T"], inputs={"loss.Q_flow": 25}))
    print("Wrote motor_controller.png")
