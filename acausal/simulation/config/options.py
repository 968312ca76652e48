"""The options that a file may set, each with the function that checks its value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acausal.core.errors import DataError, did_you_mean
from acausal.simulation import settings

_SOLVERS = "auto", "bdf", "radau"
_TYPE_NAMES = {
    str: "a text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a TOML table",
}


def shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return _TYPE_NAMES[type(value)] if value else "an empty one"
    return repr(value) if isinstance(value, str) else str(value).lower()


def typed(value: Any, types: tuple[type, ...], subject: str = "it") -> Any:
    if type(value) not in types:
        wanted = [_TYPE_NAMES[each] for each in types if each is not int or float not in types]
        raise DataError(f"{subject} takes {' or '.join(wanted)}, not {shown(value)}")
    return value


def _time(value: Any, name: str) -> float:
    return settings.number(typed(value, (int, float, str)), name, "s")


def _step_option(value: Any, name: str) -> Any:
    given = {"rtol": 1e-6, "atol": None, "max_step": None, name: typed(value, (int, float, str))}
    return getattr(settings.with_method(settings.Settings(0, 0, None), "auto", **given), name)


def _solver(value: Any, name: str) -> str:
    if (solver := str(typed(value, (str,))).lower()) not in _SOLVERS:
        raise DataError(f"there is no solver {value!r}.{did_you_mean(value, _SOLVERS)}")
    return solver


def _times(value: Any, name: str) -> Any:
    if isinstance(value, list) and value:
        return [_time(each, name) for each in value]
    if value != "steps" and not (type(value) is int and value >= 2):
        raise DataError(f'it takes a count from 2, a list of times or "steps", not {shown(value)}')
    return value


def _outputs(value: Any, name: str) -> list[str]:
    paths = value if isinstance(value, list) and value else [value]
    return [typed(path, (str,), "each entry") for path in paths]


def _file(value: Any, name: str) -> str:
    if not typed(value, (str,)):
        raise DataError("it takes the name of a file")
    return str(value)


FILES = "out", "plot"
OPTIONS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(["stop", "start"], _time),
    **dict.fromkeys(["rtol", "atol", "max_step"], _step_option),
    "solver": _solver,
    "times": _times,
    "outputs": _outputs,
    **dict.fromkeys(FILES, _file),
}
