"""Named series over time, as plain data: the base of results and of data files."""
