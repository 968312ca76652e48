"""A ball is thrown, and bounces until it hardly rises. This is the smallest model with events.

The solver locates each impact, however long its steps are. The bounces come ever faster and would
never end, so a second event stops the run.
"""

import acausal as ac


class Ball(ac.Component):
    e = ac.Parameter("1", default=0.8, min=0, max=1, doc="share of the speed that a bounce keeps")
    g = ac.Parameter("m/s^2", default=9.81)
    h_rest = ac.Parameter("m", default="1 mm", doc="a bounce lower than this is the last")
    h = ac.Variable("m", start=1, doc="height")
    v = ac.Variable("m/s", start=2, doc="speed upwards")

    def equations(self):
        yield ac.der(self.h) == self.v
        yield ac.der(self.v) == -self.g
        yield ac.when(self.h < 0, ac.assign(self.v, -self.e * self.v))
        peak = self.h + self.v**2 / (2 * self.g)
        yield ac.when(peak < self.h_rest, ac.terminate("at rest"))


model = Ball()
stop = 10  # seconds

if __name__ == "__main__":
    result = ac.simulate(model, stop, times=5001)
    for event in result.events[:3]:
        before, after = event.before["v"], event.after["v"]
        print(f"At {event.time:.6f} s the speed jumps from {before:.3f} to {after:.3f} m/s")
    print(f"It is {result.terminated} after {len(result.events)} bounces, at {result.t[-1]:.4f} s")

    result.plot("h", "v", file="bouncing_ball.png")
    print("Wrote bouncing_ball.png")
