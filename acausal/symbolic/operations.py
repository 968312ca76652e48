"""The operations that an expression may contain, and the NumPy function for each."""

from collections.abc import Callable
from typing import Any

import numpy as np

_NAMED_AS_IN_NUMPY = (
    "add abs sign floor ceil sqrt cbrt hypot exp expm1 log log1p log10 log2 "
    "sin cos tan sinh cosh tanh"
)
UFUNCS: dict[str, np.ufunc] = {
    **{op: getattr(np, op) for op in _NAMED_AS_IN_NUMPY.split()},
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}

CONDITIONS: dict[str, np.ufunc] = {
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}

# These operations have no value for some finite arguments.
RESTRICTED_DOMAIN = {"call", "div", "pow", "sqrt", "asin", "acos", "acosh", "atanh"}
RESTRICTED_DOMAIN |= {"log", "log1p", "log10", "log2"}


def _as_number(condition: np.ufunc) -> Callable[..., Any]:
    return lambda *args: 1.0 * condition(*args)


def _read_knowns(knowns: Any, positions: Any, *_: Any) -> Any:
    return knowns[np.ravel(positions).astype(np.int64)]


NUMPY_FORMS: dict[str, Callable[..., Any]] = {
    **UFUNCS,
    **{op: _as_number(condition) for op, condition in CONDITIONS.items()},
    "call": lambda function, *args: function.callee.call_elementwise(*args),
    "lookup": lambda reading, *args: reading.evaluate(*args),
    "trait": lambda trait, table: trait.evaluate(table),
    "discrete": _read_knowns,
    "delayed": _read_knowns,
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
}
