"""A Sallen-Key low-pass is built from 1 % resistors and 10 % capacitors. Does it overshoot too far?

Sensitivities tell which parts move the peak of the step response. Monte Carlo then gives the share
of boards that exceed a limit.
"""

from acausal.components import electrical as el

import acausal as ac

model = m = ac.System("Sallen-Key filter")
stop = 1.5e-3  # seconds

m.step = el.VoltageSource(v=1)
m.r1, m.r2 = el.Resistor(R="10 kohm"), el.Resistor(R="10 kohm")
m.c1, m.c2 = el.Capacitor(C="33 nF"), el.Capacitor(C="6.8 nF")
m.buffer = el.IdealOpAmp3Pin()
m.ground = el.Ground()
m.connect(m.step.p, m.r1.p)
m.connect(m.r1.n, m.r2.p, m.c1.p)
m.connect(m.r2.n, m.c2.p, m.buffer.in_p)
m.connect(m.buffer.out, m.buffer.in_n, m.c1.n)
m.connect(m.step.n, m.c2.n, m.ground.p)


def within(share, value):
    return ac.Uniform((1 - share) * value, (1 + share) * value)


tolerances = {"r*.R": within(0.01, 10e3), "c1.C": within(0.1, 33e-9), "c2.C": within(0.1, 6.8e-9)}
OUTPUT, LIMIT = "buffer.out.v", 1.23

if __name__ == "__main__":
    peak = 0.53e-3  # the time of the nominal circuit's peak
    slopes = ac.sensitivity(model, peak, wrt=[*tolerances], outputs=[OUTPUT])
    for name in "r1.R", "r2.R", "c1.C", "c2.C":
        print(f"1 % more {name} moves the peak by {slopes.relative(OUTPUT, name)[-1]:+.3f} %")

    options = {"method": "monte-carlo", "samples": 512}
    boards = ac.propagate(model, stop, tolerances, outputs=[OUTPUT], **options)
    failing = boards.probability(OUTPUT, above=LIMIT, ever=True)
    print(f"{100 * failing:.0f} % of the boards overshoot beyond {LIMIT} V")

    figure = boards.plot()
    figure.axes[0].axhline(LIMIT, color="C3", linestyle="--", label="limit")
    figure.axes[0].legend()
    figure.savefig("filter_tolerances.png")
    print("Wrote filter_tolerances.png")
