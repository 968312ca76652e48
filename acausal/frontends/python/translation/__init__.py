"""The translation of a tree of Python components into the IR, and the checks on the way."""
