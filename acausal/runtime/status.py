"""The codes that native routines return."""

from acausal.sparse import lu

OK = lu.FACTORED
SINGULAR = lu.SINGULAR
NEEDS_MEMORY = lu.NEEDS_MEMORY  # Python must enlarge an LU and call again
NOT_FINITE = 3
DIVERGED = 4
STEP_TOO_SMALL = 5

# The run loop returns to Python, which does what is needed and calls it again.
RUNNING = 6  # the budget of work is used up
OUTPUT_FULL = 7
LOG_FULL = 8
DELAY_BUFFER_FULL = 9
AT_IMPULSE = 10  # equations that were differentiated may have jumped
RESELECT_STATES = 11  # the constraints are ill-conditioned for the present states
MINIMUM_NORM_USED = 12  # a mode is underdetermined, for the first time in this run
LIMIT_VIOLATED = 13
CHANGE_METHOD = 14
NEEDS_POLES = 15  # to choose the method
AT_REST = 16  # if the poles are stable, decayed states need no more tracking
FINISHED = 17

# An event iteration has failed.
NO_CONSISTENT_MODE = 18  # every mode that was tried contradicts its own solution
SINGULAR_MODE = 19  # no regular mode was found
CHATTER = 20
ZENO = 21  # events accumulate towards one time
ENDLESS_ITERATION = 22  # the events at one time cause each other for ever
ASSIGNMENT_CYCLE = 23
ASSIGNMENT_REFUSED = 24  # the equations have undone an assignment
UNDEFINED_VALUE = 25  # of an assignment or a period
EVENT_FAILURES = range(NO_CONSISTENT_MODE, UNDEFINED_VALUE + 1)

# Routines use these among themselves.
ALGEBRAIC_JUMP = 26  # a step has crossed a jump of an algebraic variable
REPEAT = 27  # discrete states have changed, so G must be solved again
RADAU_FAILED = 28  # BDF must take over for some steps
