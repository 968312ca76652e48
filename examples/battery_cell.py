"""A battery cell is identified from its pulse test, and then predicts a separate discharge.

`python battery_cell.py` takes both records from a synthetic cell. `python battery_cell.py FOLDER`
takes them from the measurements of a Nissan Leaf cell that docs/performance.md describes. Either
way, nothing in the identified cell comes from the discharge.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from acausal.components import electrical as el
from scipy.optimize import lsq_linear

import acausal as ac

TIME_CONSTANTS = (10, 100, 1000)  # s: a decade each, from within a pulse to within a rest
LEAST_RESISTANCE = 1e-5  # ohm
LONG_REST = 3000  # s
CUT_OFF = 3.0  # V
AH = 3600  # C


@dataclass
class Record:
    """A stretch of a test. The cycler logs each current at the end of the time that it flowed."""

    t: np.ndarray
    i: np.ndarray
    v: np.ndarray

    @classmethod
    def read(cls, path):
        data = ac.read(path, time="Time")
        is_resting = np.array(data.text("Mode")) == "REST"  # the sensor's offset is no current
        return cls(data.t, np.where(is_resting, 0, data["Current"]), data["Voltage"])

    def __getitem__(self, rows):
        return Record(self.t[rows], self.i[rows], self.v[rows])

    def charge(self):
        """What has flowed in since the first sample."""
        return np.r_[0, np.cumsum(self.i[1:] * np.diff(self.t))]

    def rms(self, error):
        """Over time, since the samples are far denser after each change of current."""
        return np.sqrt(np.trapezoid(error**2, self.t) / np.ptp(self.t))


def read_pulse_test(folder):
    """From the full cell on. Also returns the rows at which the long rests end, and their volts."""
    test = Record.read(folder / "leaf_cell_hppc_25C.csv")
    last_with_current = np.maximum.accumulate(np.where(test.i != 0, test.t, test.t[0]))
    is_rested = test.t - last_with_current > LONG_REST
    ends = np.flatnonzero(is_rested[:-1] & ~is_rested[1:])
    return test[ends[0] :], ends - ends[0], test.v[ends]


def read_discharges(folder):
    """Each begins with the last sample of the rest before it."""
    test = Record.read(folder / "leaf_cell_discharge_1C.csv")
    edges = np.flatnonzero(np.diff(test.i < 0)).reshape(-1, 2)
    return [test[first : last + 1] for first, last in edges]


def shares(soc, breakpoints):
    """A column for each breakpoint: how much its value counts in a linear table."""
    return np.column_stack([np.interp(soc, breakpoints, y) for y in np.eye(len(breakpoints))])


def lagged(t, columns, time_constant):
    """What an RC pair of 1 ohm makes of each column of currents."""
    result = np.zeros_like(columns)
    for k, decay in enumerate(np.exp(-np.diff(t) / time_constant), start=1):
        result[k] = decay * result[k - 1] + (1 - decay) * columns[k]
    return result


def identify(test, rest_rows, rest_volts):
    """The parameters of a BatteryCell.

    With the time constants fixed, the voltage is linear in the entries of every table, so one
    least-squares problem gives them all. The resistances have a breakpoint at each rest. The
    open-circuit voltage is measured there, and fitted in between and below the last rest.
    """
    capacity = -test.charge()[-1]
    soc = 1 + test.charge() / capacity
    coarse = soc[rest_rows][::-1]
    fine = np.unique(
        np.r_[np.linspace(0, coarse[0], 9), np.linspace(coarse[:-1], coarse[1:], 5).flat]
    )
    is_measured = np.isin(fine, coarse)
    ocv = np.interp(fine, coarse, rest_volts[::-1]) * is_measured

    of_ocv, of_R0 = shares(soc, fine), shares(soc, coarse) * test.i[:, None]
    of_pairs = [lagged(test.t, of_R0, each) for each in TIME_CONSTANTS]
    columns = np.hstack([of_ocv[:, ~is_measured], of_R0, *of_pairs])
    found = lsq_linear(columns, test.v - of_ocv @ ocv, (LEAST_RESISTANCE, np.inf), "bvls").x
    ocv[~is_measured], ohms = np.split(found, [sum(~is_measured)])

    R0, *R = (ac.Table([0, *coarse], [row[0], *row]) for row in ohms.reshape(-1, len(coarse)))
    grid = np.linspace(0, 1, 501)
    C = [ac.Table(grid, tau / r(grid)) for tau, r in zip(TIME_CONSTANTS, R, strict=True)]
    return {"capacity": capacity, "ocv": ac.Table(fine, ocv), "R0": R0, "R": R, "C": C}


def cycler(parameters):
    """The full cell on a source of current."""
    m = ac.System("cycler")
    m.cell = el.BatteryCell(**parameters)
    m.source = el.CurrentSource(i=0)
    m.ground = el.Ground()
    m.connect(m.source.n, m.cell.p)
    m.connect(m.source.p, m.cell.n, m.ground.p)
    return m


def replay(model, record):
    """The model's voltage under the recorded current, just before each sample."""
    current = ac.Table(record.t, np.r_[record.i[1:], 0], "previous")
    times = record.t[1:] - 1e-3
    result = ac.simulate(model, times[-1], record.t[0], times=times, inputs={"source.i": current})
    return result["cell.v"]


# The synthetic cell. Its time constants are not those of the fit.
model = cycler(
    {
        "capacity": "30 A*h",
        "ocv": ac.Table([0, 0.03, 0.1, 0.5, 0.9, 1], [2.9, 3.4, 3.6, 3.9, 4.1, 4.2], "pchip"),
        "R0": ac.Table([0, 0.2, 1], [2.4e-3, 1.6e-3, 1.5e-3]),
        "R": ["0.6 mohm", "1 mohm"],
        "C": ["30 kF", "300 kF"],
    }
)
model.source.i, stop = -30, 3500  # a discharge at 1C


def synthetic_records():
    """Its pulse test, as `read_pulse_test` gives one, and its discharge. The noise is 0.5 mV."""
    noise = np.random.default_rng(0)

    def logged(currents):  # one for each 5 s
        record = Record(5.0 * np.arange(len(currents) + 1), np.r_[0, currents], np.empty(0))
        record.v = np.r_[4.2, replay(model, record)] + noise.normal(0, 5e-4, len(record.t))
        return record

    one_round = np.repeat([0, -30, 0, 20, -10], [720, 6, 8, 2, 202])  # rest, pulses, discharge
    test = logged(np.tile(one_round, 10)[:-2])
    rests = 720 + len(one_round) * np.arange(10)
    return (test, rests, test.v[rests]), [logged(np.full(stop // 5, -30))]


def charge_to_cut_off(model, current, capacity):
    """What the model gives at a constant current, until it first reaches the cut-off."""
    result = ac.simulate(model, 0.9999 * capacity / current, inputs={"source.i": -current})
    volts = result["cell.v"]
    below = np.flatnonzero(volts <= CUT_OFF)[0]
    around = [below, below - 1]
    return current * np.interp(CUT_OFF, volts[around], result.t[around])


def describe(title, record, volts):
    samples, error = record[1:], volts - record.v[1:]
    worst, drawn = np.argmax(abs(error)), -record.charge()[1:] / AH
    return (
        f"{title}: RMS {1e3 * samples.rms(error):.1f} mV, largest {1e3 * error[worst]:+.0f} mV "
        f"after {drawn[worst]:.2f} of {drawn[-1]:.2f} Ah"
    )


def draw(title, discharges, predictions, file):
    figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 6), layout="constrained")
    for k, (record, volts) in enumerate(zip(discharges, predictions, strict=True), start=1):
        drawn = -record.charge()[1:] / AH
        top.plot(drawn, record.v[1:], ".", markersize=3, label=f"discharge {k}")
        bottom.plot(drawn, 1e3 * (volts - record.v[1:]))
    top.plot(drawn, volts, "k", linewidth=1, label="predicted from the pulse test")
    top.set(ylabel="voltage [V]", title=f"{title}, discharged at 1C")
    top.legend()
    bottom.set(xlabel="charge drawn [Ah]", ylabel="predicted − measured [mV]")
    for panel in (top, bottom):
        panel.grid(alpha=0.3)
    figure.savefig(file, dpi=120)


def main(title, pulse_test, discharges):
    test, *rests = pulse_test
    parameters = identify(test, *rests)
    cell = ac.compile(cycler(parameters))
    print(title)
    print(describe("Pulse test, fitted", test, replay(cell, test)))

    predictions = [replay(cell, record) for record in discharges]
    for k, (record, volts) in enumerate(zip(discharges, predictions, strict=True), start=1):
        print(describe(f"Discharge {k}, predicted", record, volts))
    current = -np.median(discharges[0].i)
    charge = charge_to_cut_off(cell, current, parameters["capacity"])
    print(f"At {current:.1f} A the model reaches {CUT_OFF} V after {charge / AH:.2f} Ah")

    draw(title, discharges, predictions, "battery_cell.png")
    print("Wrote battery_cell.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="where the measured files are")
    folder = parser.parse_args().folder
    try:
        if folder is None:
            main("Synthetic cell", *synthetic_records())
        else:
            main("Nissan Leaf cell", read_pulse_test(folder), read_discharges(folder))
    except ac.DataError as error:
        parser.error(str(error))
