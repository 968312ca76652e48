"""`ac.tabulate`: tables of steady states, to serve as a cheaper level."""
