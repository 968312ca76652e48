"""SHA-256 digests of values, expressions and functions, the same in every process.

Nothing that depends on an address, a file's place or the order of a set goes into one.
"""

from __future__ import annotations

import functools
import hashlib
import numbers
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acausal.symbolic.external import Function
from acausal.symbolic.nodes import Node, listing

_WRAPPED = "py_func", "pyfunc", "__wrapped__"  # by numba, np.vectorize and functools
_DEEPEST = 40  # of objects that hold objects


def digest(*values: Any) -> str:
    """In hex. Equal numbers count as equal whatever their types, and so do lists and tuples."""
    total = hashlib.sha256()
    for piece in _pieces(values, {}):
        total.update(b"%d:" % len(piece))
        total.update(piece)
    return total.hexdigest()


def _pieces(value: Any, seen: dict[int, tuple[int, Any]], depth: int = 0) -> Iterator[bytes]:
    if (plain := _plain(value)) is not None:
        yield plain
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(digest, value))).encode()
    elif depth < _DEEPEST:
        inner = _contents(value, seen)
        yield b"[%d" % len(inner)
        for each in inner:
            yield from _pieces(each, seen, depth + 1)


def _plain(value: Any) -> bytes | None:
    if isinstance(value, str):
        return b"s" + value.encode(errors="surrogatepass")
    if isinstance(value, bytes):
        return b"b" + value
    if isinstance(value, numbers.Real | np.bool_):
        return b"n" + repr(float(value) + 0.0).encode()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        # A NaN has many bit patterns, and zero has two.
        cleaned = np.where(np.isnan(value), np.nan, value + 0.0).astype("<f8")
        return b"a" + repr(value.shape).encode() + cleaned.tobytes()
    return repr(value).encode() if value is None or isinstance(value, complex | range) else None


def _contents(value: Any, seen: dict[int, tuple[int, Any]]) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Node):
        return [(op, own, arguments) for op, own, _, arguments in listing(value)]
    if isinstance(value, np.ndarray):
        return [value.shape, *value.ravel().tolist()]
    if id(value) in seen:
        return ["again", seen[id(value)][0]]
    seen[id(value)] = len(seen), value  # which keeps its id from being used again
    return list(value.items()) if isinstance(value, Mapping) else _behaviour(value)


def _behaviour(value: Any) -> list[Any]:
    """What decides the results of an external function, or of an object that it uses."""
    if isinstance(value, Function):
        return [value._function]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType):
        return _function_contents(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type):
        return _class_contents(value)
    if wrapped := [getattr(value, name) for name in _WRAPPED if hasattr(value, name)]:
        return wrapped[:1]
    if isinstance(name := getattr(value, "__name__", None), str):  # such as one in machine code
        return [name, {k: v for k, v in getattr(value, "__dict__", {}).items() if k[:2] != "__"}]
    return [type(value), _state(value)]


def _function_contents(function: types.FunctionType) -> list[Any]:
    """Its instructions rather than its source, which may be absent or edited since."""
    cells = [_held_by(cell) for cell in function.__closure__ or ()]
    if _is_installed(function):
        return [function.__qualname__, cells]
    names, known = sorted(_names_in(function.__code__)), function.__globals__
    used = [known[name] for name in names if name in known]
    modules = [m for m in [*used, *cells] if isinstance(m, types.ModuleType) and _is_users(m)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, used]


def _class_contents(kind: type) -> list[Any]:
    """Its name, and the methods and constants that the user wrote."""
    members = [each for base in kind.__mro__ for each in vars(base).items()]
    is_users = any(isinstance(m, types.FunctionType) and not _is_installed(m) for _, m in members)
    own = [each for each in members if each[0] == "__call__" or not each[0].startswith("__")]
    return [kind.__name__, own if is_users else None]


def _state(value: Any) -> Any:
    try:
        return value.__getstate__()
    except TypeError:  # a lock or an open file
        return None


def _held_by(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _names_in(code: types.CodeType) -> set[str]:
    nested = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*nested)


def _is_installed(function: types.FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_library_folders())


def _is_users(module: types.ModuleType) -> bool:
    return not (getattr(module, "__file__", None) or "<frozen").startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return "<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
