"""Short ways to write small models and to compare trajectories."""

import ctypes
import ctypes.util
import sys

import numpy as np
import pytest
from acausal.components import electrical as el

import acausal as ac

both_solvers = pytest.mark.parametrize("solver", ["bdf", "radau"])


def c_function(name, count):
    """From the C library, with `count` doubles for arguments."""
    library = "ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m")
    function = getattr(ctypes.CDLL(library), name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * count
    return function


def system(*connections, **parts):
    """`system("a.p b.n", a=..., b=...)`: each text is one connection."""
    m = ac.System("test")
    for name, part in parts.items():
        setattr(m, name, part)
    for ports in connections:
        m.connect(*(getattr(parts[p.split(".")[0]], p.split(".")[1]) for p in ports.split()))
    return m


def circuit(**branches):
    """`circuit(r=(Resistor(R=1), 1, 0))`: each part with its two nodes. Node 0 is grounded."""
    m, pins = ac.System("circuit"), {}
    for name, (part, p, n) in branches.items():
        setattr(m, name, part)
        pins.setdefault(p, []).append(part.p)
        pins.setdefault(n, []).append(part.n)
    if 0 in pins:
        m.ground = el.Ground()
        pins[0].append(m.ground.p)
    for joined in pins.values():
        if len(joined) > 1:
            m.connect(*joined)
    return m


def rc(v=1, R=1, C=1):
    return circuit(
        source=(el.VoltageSource(v=v), 1, 0),
        r=(el.Resistor(R=R), 1, 2),
        c=(el.Capacitor(C=C), 2, 0),
    )


def dae(equations, **declared):
    """A part from a function of `self`. A number declares a variable with that start value."""
    members = {
        name: ac.Variable(start=value) if isinstance(value, int | float | None) else value
        for name, value in declared.items()
    }
    return type("Equations", (ac.Component,), {**members, "equations": equations})()


def assert_follows(actual, expected, tolerance=2e-5):
    """The largest difference is within this share of the largest expected value."""
    expected = np.broadcast_to(expected, np.shape(actual))
    size = np.abs(expected).max() or 1.0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size, equal_nan=False)


def between_events(result, margin=1e-8):
    """Mark the times away from every event. There a closed form may take either side."""
    instants = np.array([event.time for event in result.events])
    return (abs(result.t[:, None] - instants) > margin).all(axis=1)


def message_of(action, kind=ac.ModelError):
    with pytest.raises(kind) as caught:
        action()
    return str(caught.value)


def assert_names(message, *words):
    assert [word for word in words if word not in message] == [], message
    assert len(message) < 2500


def add(m, part):
    """Put a part into the system's list `others`."""
    m.others.append(part)
    return part
