"""The layout of the *knowns*: the values that equations read beside unknowns and parameters.

The compiler and the runtime both follow it. An index into this array is called a *position*.
"""

from typing import Any

TIME = 0

# These three are zero except while a run computes the effect of a jump.
IMPULSE = 1  # multiplies the jump of an equation that index reduction has differentiated once
DOUBLET = 2  # does the same where it was differentiated more often
DISCRETE_IMPULSE = 3  # multiplies the jump of a discrete variable inside `der`

EXPONENT_LIMIT = 4  # exponentials go on linearly beyond it; infinite except in a difficult start
IS_STEADY = 5  # 1 in a steady state, where sources have no time derivative

# The discrete states follow. Each has its present value, and then the value before its last jump.
FIRST_DISCRETE = 6
BEFORE_JUMP, DISCRETE_STRIDE = 1, 2

# What the discrete state of a time event or a state event holds.
ABOVE, AT_LEAST = 0, 1  # 1 if the value is > or >= its threshold, and else 0
EQUAL = 2  # 0, 1 or 2 for below, at and above
FLOOR = 3  # the value, rounded down
TICK = 4  # 1 during a periodic sample
PIECE = 5  # the number of a table's breakpoints below the value
STARTED = 6  # 1 once the start values have been found


def locate_discrete_state(number: Any) -> Any:
    """Return the position of a discrete state, or of an array of them. They count from 0."""
    return FIRST_DISCRETE + DISCRETE_STRIDE * number


def number_discrete_state(position: Any) -> Any:
    """Return the number of the discrete state at a position."""
    return (position - FIRST_DISCRETE) // DISCRETE_STRIDE
