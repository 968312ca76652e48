"""Circuits of parts with any number of pins, written as in a netlist."""

from acausal.components import electrical as el

import acausal as ac

PINS = ("p n", "p1 n1 p2 n2", "p1 p2 p3", "C B E", "D G S B", "dc_p dc_n out_p out_n")
PINS += ("dc_p dc_n out", "in_p in_n out VMax VMin", "in_p in_n out s_p s_n", "in_p in_n out")


def wired(**parts):
    """`wired(q=(NPN(), "c b 0"))`: each part with its nodes, in the order of `PINS`."""
    m, joined = ac.System("circuit"), {}
    m.ground = el.Ground()
    joined["0"] = [m.ground.p]
    for name, (part, nodes) in parts.items():
        setattr(m, name, part)
        pins = next(p for p in map(str.split, PINS) if all(hasattr(part, pin) for pin in p))
        for pin, node in zip(pins, nodes.split(), strict=False):
            joined.setdefault(node, []).append(getattr(part, pin))
    for pins in joined.values():
        if len(pins) > 1:
            m.connect(*pins)
    return m
