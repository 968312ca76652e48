"""A run that compiles the solver, with a model unlike any workload."""

import acausal as ac


class Decay(ac.Component):
    x = ac.Variable(start=1)

    def equations(self):
        yield ac.der(self.x) == -ac.tanh(self.x)


if __name__ == "__main__":
    ac.simulate(Decay(), 1)
