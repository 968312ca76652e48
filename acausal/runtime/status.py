"""How a native call ended."""

from acausal.sparse import lu

OK = lu.FACTORED
SINGULAR = lu.SINGULAR
NEEDS_ROOM = lu.NEEDS_ROOM  # Python must enlarge an LU and call again
NOT_FINITE = 3
DIVERGED = 4
STEP_TOO_SMALL = 5

# The run loop hands over to Python.
RUNNING = 6  # its share of work is done
OUTPUT_FULL = 7
LOG_FULL = 8
PAST_FULL = 9  # the memory of the delays
AT_IMPULSE = 10  # differentiated equations may have jumped
STATES_WEAK = 11  # the states may need to be chosen anew
SHARED = 12  # the mode leaves something open, for the first time
VIOLATED = 13  # a watched margin has failed
FINISHED = 14
OTHER_METHOD = -1  # it would suit the run better
AT_REST = -3  # sinking states may need no more following
POLES_WANTED = -2  # to decide that

# An event cannot be settled.
NO_MODE = 15  # no setting of the switches agrees with its own solution
UNDETERMINED = 16  # the mode is singular, and no other was found
CHATTER = 17
PILE_UP = 18
ENDLESS = 19  # one instant's events cause each other for ever
CYCLE = 20
REFUSED = 21  # the equations have undone an assignment
UNDEFINED = 22  # an assignment or a period has no value

# Among routines.
JUMPED = 23  # a step crossed a jump of an algebraic variable
AGAIN = 24  # switches have changed
GAVE_UP = 25  # Radau's method leaves this stretch to BDF
