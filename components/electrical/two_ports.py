"""Transformers, the gyrator and the controlled sources."""

from collections.abc import Iterator
from typing import Any

from acausal.components.electrical.interfaces import TwoPort

import acausal as ac


class Transformer(TwoPort):
    """A transformer of two coupled inductors, without loss or saturation.

        v1 = L1·di1/dt + M·di2/dt
        v2 = M·di1/dt + L2·di2/dt

    The currents enter at `p1` and `p2`. M = k·√(L1·L2), with the coupling k from −1 to 1. For
    k = 1, prefer an `IdealTransformer` with magnetization.
    """

    L1 = ac.Parameter("H", min=0, doc="inductance of side 1 while side 2 is open")
    L2 = ac.Parameter("H", min=0, doc="inductance of side 2 while side 1 is open")
    M = ac.Parameter("H", doc="mutual inductance")
    i1 = ac.Variable("A", start=0, doc="current from p1 to n1")
    i2 = ac.Variable("A", start=0, doc="current from p2 to n2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        i1, i2 = self.i1, self.i2
        yield self.v1 == self.L1 * ac.der(i1) + self.M * ac.der(i2)
        yield self.v2 == self.M * ac.der(i1) + self.L2 * ac.der(i2)
        yield ac.stores(self.L1 * i1**2 / 2 + self.M * i1 * i2 + self.L2 * i2**2 / 2)
        yield ac.require(
            self.M**2 <= self.L1 * self.L2 * (1 + 1e-12),  # M = √(L1·L2) may round upwards
            "its coupling is above 1, so it would create energy; keep M within ±sqrt(L1·L2)",
        )


class IdealTransformer(TwoPort):
    """A transformer without leakage or loss. The currents enter at `p1` and `p2`.

        v1 = n·v2
        i2 = n·(im1 − i1)

    The magnetizing current `im1` is 0, so direct current passes too. With `consider_magnetization`
    it follows v1 = Lm1·d(im1)/dt.
    """

    consider_magnetization = ac.Option(default=False, doc="whether it has the parameter Lm1")
    n = ac.Parameter("1", doc="turns of side 1 per turn of side 2")
    im1 = ac.Variable("A", start=0, doc="magnetizing current, seen from side 1")

    def __init__(self, /, *positional: Any, Lm1: Any = None, **values: Any) -> None:
        """Turn the magnetization on if `Lm1` is given."""
        super().__init__(*positional, **{"consider_magnetization": Lm1 is not None} | values)
        if self.consider_magnetization and Lm1 is not None:
            self.Lm1 = Lm1

    def build(self) -> None:
        if self.consider_magnetization:
            self.Lm1 = ac.Parameter("H", min=0, doc="magnetizing inductance, seen from side 1")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v1 == self.n * self.v2
        yield self.i2 == self.n * (self.im1 - self.i1)
        if self.consider_magnetization:
            yield self.v1 == self.Lm1 * ac.der(self.im1)
            yield ac.stores(self.Lm1 * self.im1**2 / 2)
        else:
            yield self.im1 == 0
            yield ac.stores(0)


class Gyrator(TwoPort):
    """A gyrator. It turns a capacitance C on one side into an inductance C/(G1·G2) on the other.

        i1 = G2·v2
        i2 = −G1·v1

    The currents enter at `p1` and `p2`. It is lossless if G1 = G2, and otherwise active.
    """

    G1 = ac.Parameter("S", doc="current out of p2 per volt of v1")
    G2 = ac.Parameter("S", doc="current into p1 per volt of v2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i1 == self.G2 * self.v2
        yield self.i2 == -self.G1 * self.v1
        yield ac.supplies((self.G1 - self.G2) * self.v1 * self.v2)


class VCV(TwoPort):
    """A voltage-controlled voltage source. v2 = gain·v1. Side 1 draws no current."""

    gain = ac.Parameter("1", doc="voltage gain")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i1 == 0
        yield self.v2 == self.gain * self.v1
        yield ac.supplies()


class VCC(TwoPort):
    """A voltage-controlled current source. i2 = trans_conductance·v1, which enters at `p2`.

    Side 1 draws no current.
    """

    trans_conductance = ac.Parameter("S", doc="current into p2 per volt of v1")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i1 == 0
        yield self.i2 == self.trans_conductance * self.v1
        yield ac.supplies()


class CCV(TwoPort):
    """A current-controlled voltage source. v2 = trans_resistance·i1, where i1 enters at `p1`.

    Side 1 drops no voltage.
    """

    trans_resistance = ac.Parameter("ohm", doc="voltage v2 per ampere into p1")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v1 == 0
        yield self.v2 == self.trans_resistance * self.i1
        yield ac.supplies()


class CCC(TwoPort):
    """A current-controlled current source. i2 = gain·i1. The currents enter at `p1` and `p2`.

    Side 1 drops no voltage.
    """

    gain = ac.Parameter("1", doc="current gain")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v1 == 0
        yield self.i2 == self.gain * self.i1
        yield ac.supplies()
