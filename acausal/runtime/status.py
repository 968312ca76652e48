"""How a native call ended."""

from acausal.sparse import lu

OK = lu.FACTORED
SINGULAR = lu.SINGULAR
NEEDS_MEMORY = lu.NEEDS_ROOM  # Python must enlarge an LU and call again
NOT_FINITE = 3
DIVERGED = 4
STEP_TOO_SMALL = 5

# The run loop hands over to Python.
RUNNING = 6  # its share of work is done
OUTPUT_FULL = 7
LOG_FULL = 8
DELAY_BUFFER_FULL = 9  # the memory of the delays
AT_IMPULSE = 10  # differentiated equations may have jumped
RESELECT_STATES = 11  # the states may need to be chosen anew
MINIMUM_NORM_USED = 12  # the mode leaves something open, for the first time
LIMIT_VIOLATED = 13  # a watched margin has failed
FINISHED = 14
CHANGE_METHOD = -1  # it would suit the run better
AT_REST = -3  # sinking states may need no more following
NEEDS_POLES = -2  # to decide that

# An event cannot be settled.
NO_CONSISTENT_MODE = 15  # no setting of the switches agrees with its own solution
SINGULAR_MODE = 16  # the mode is singular, and no other was found
CHATTER = 17
ZENO = 18
ENDLESS_ITERATION = 19  # one instant's events cause each other for ever
ASSIGNMENT_CYCLE = 20
ASSIGNMENT_REFUSED = 21  # the equations have undone an assignment
UNDEFINED_VALUE = 22  # an assignment or a period has no value


def is_event_failure(code: int) -> bool:
    """Return whether `code` says that an event iteration has failed."""
    return code in (
        NO_CONSISTENT_MODE,
        SINGULAR_MODE,
        CHATTER,
        ZENO,
        ENDLESS_ITERATION,
        ASSIGNMENT_CYCLE,
        ASSIGNMENT_REFUSED,
        UNDEFINED_VALUE,
    )


# Among routines.
ALGEBRAIC_JUMP = 23  # a step crossed a jump of an algebraic variable
REPEAT = 24  # switches have changed
RADAU_FAILED = 25  # Radau's method leaves this stretch to BDF
