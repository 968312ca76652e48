"""A digital controller moves a slide that sticks, towards a target just short of a hard stop.

The slide waits until the integral has built up the breakaway force, overshoots, and bounces off the
stop. Then it hunts: friction holds it until the integral pulls it loose again.
"""

from acausal.components import blocks
from acausal.components import translational as tr

import acausal as ac

model = m = ac.System("positioning")
stop = 25  # seconds

m.slide = tr.Mass(m=2)
m.guide = tr.Friction(f_coulomb=2, f_static=4, d=10)
m.end_stop = tr.HardStop(s_min=-0.01, s_max=0.11, restitution=0.5)

m.encoder = blocks.Quantizer(u=m.slide.s, step="0.5 mm")
m.control = blocks.DiscretePI(u=0.1 - m.encoder.y, k=30, T=0.3, sample_period="20 ms", y_max=8)
m.drive = tr.Force(f=m.control)

m.connect(m.drive.flange, m.slide.flange_a, m.guide.flange, m.end_stop.flange)

if __name__ == "__main__":
    result = ac.simulate(model, stop, times="steps")
    for event in result.events:
        if event.source == "end_stop":
            before, after = event.before["slide.v"], event.after["slide.v"]
            print(f"At {event.time:.4f} s it hits the stop: {before:.3f} m/s, then {after:.3f} m/s")

    result.plot("slide.s", "slide.v", "drive.f", "guide.f", units=["mm"], file="positioning.png")
    print("Wrote positioning.png")
