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
AT_CORNER = 8  # differentiated equations may have jumped
STATES_WEAK = 9  # the states may need to be chosen anew
FINISHED = 10

VIOLATED = 11  # a watched margin has failed

JUMPED = 12  # a step crossed a jump of an algebraic variable
