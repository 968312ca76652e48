"""Computes SHA-256 digests of values, expressions and functions, equal in every process.

A digest never depends on an address, the location of a file or the order of a set.
"""

import functools
import hashlib
import numbers
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acausal.symbolic.callees import Function
from acausal.symbolic.nodes import Node, list_nodes

_WRAPPED = "py_func", "pyfunc", "__wrapped__"  # by numba, np.vectorize and functools
_MAX_DEPTH = 40  # of nested objects


def digest(*values: Any) -> str:
    """Return a hex digest. Equal numbers of any type count as equal, as do lists and tuples."""
    total = hashlib.sha256()
    for piece in _serialise(values, {}):
        total.update(b"%d:" % len(piece))
        total.update(piece)
    return total.hexdigest()


def _serialise(value: Any, seen: dict[int, tuple[int, Any]], depth: int = 0) -> Iterator[bytes]:
    if (plain := _encode_plain(value)) is not None:
        yield plain
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(digest, value))).encode()
    elif depth < _MAX_DEPTH:
        inner = _list_contents(value, seen)
        yield b"[%d" % len(inner)
        for each in inner:
            yield from _serialise(each, seen, depth + 1)


def _encode_plain(value: Any) -> bytes | None:
    """Return the bytes of a value that contains no other objects, or else None."""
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


def _list_contents(value: Any, seen: dict[int, tuple[int, Any]]) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Node):
        return [(op, own, arguments) for op, own, _, arguments in list_nodes(value)]
    if isinstance(value, np.ndarray):
        return [value.shape, *value.ravel().tolist()]
    if id(value) in seen:
        return ["again", seen[id(value)][0]]
    seen[id(value)] = len(seen), value  # keeping the value stops its id from being reused
    return list(value.items()) if isinstance(value, Mapping) else _list_behaviour(value)


def _list_behaviour(value: Any) -> list[Any]:
    """Return the parts that decide the results of a function, or of an object that it uses."""
    if isinstance(value, Function):
        return [value.callee.function]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType):
        return _list_function_contents(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type):
        return _list_class_contents(value)
    if wrapped := [getattr(value, name) for name in _WRAPPED if hasattr(value, name)]:
        return wrapped[:1]
    name = getattr(value, "__name__", None)
    if isinstance(name, str):  # a built-in function, for example
        return [name, {k: v for k, v in getattr(value, "__dict__", {}).items() if k[:2] != "__"}]
    return [type(value), _get_state(value)]


def _list_function_contents(function: types.FunctionType) -> list[Any]:
    """Return the bytecode and all that it uses. The source may be missing, or edited since."""
    cells = [_read_cell(cell) for cell in function.__closure__ or ()]
    if _is_installed(function.__code__.co_filename):
        return [function.__qualname__, cells]
    names, known = sorted(_collect_names(function.__code__)), function.__globals__
    used = [known[name] for name in names if name in known]
    modules = [m for m in [*used, *cells] if isinstance(m, types.ModuleType)]
    modules = [m for m in modules if not _is_installed(getattr(m, "__file__", None))]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, used]


def _list_class_contents(cls: type) -> list[Any]:
    """Return the name of a class, and the methods and constants that the user wrote."""
    members = [each for base in cls.__mro__ for each in vars(base).items()]
    files = [m.__code__.co_filename for _, m in members if isinstance(m, types.FunctionType)]
    own = [each for each in members if each[0] == "__call__" or not each[0].startswith("__")]
    return [cls.__name__, None if all(map(_is_installed, files)) else own]


def _get_state(value: Any) -> Any:
    try:
        return value.__getstate__()
    except TypeError:  # a lock or an open file
        return None


def _read_cell(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _collect_names(code: types.CodeType) -> set[str]:
    nested = [_collect_names(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*nested)


@functools.cache
def _is_installed(file: str | None) -> bool:
    """Return whether a file belongs to Python or to a package. Built-in modules have no file."""
    folders = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    return file is None or file.startswith(("<frozen", *folders))
