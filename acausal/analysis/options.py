"""The options that an analysis hands on to its runs."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from acausal.core.errors import ModelError, did_you_mean
from acausal.frontends.python.component import Component
from acausal.frontends.python.expressions import Expression


class UnknownOptionError(ModelError, TypeError):
    """A misspelt keyword; it is also what Python raises for one."""


def options_of(*functions: Callable[..., Any]) -> list[str]:
    """The names of their arguments that have a default."""
    every = [each for f in functions for each in inspect.signature(f).parameters.values()]
    return [each.name for each in every if each.default is not each.empty]


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UnknownOptionError(f"There is no option {name}=.{did_you_mean(name, known)}")


def whole_number(given: Any, name: str, least: int) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral) or int(given) < least:
        raise ModelError(f"{name}= takes a whole number of at least {least}, not {given!r}.")
    return int(given)


def unwired(given: Mapping[Any, Any]) -> dict[Any, Any]:
    """Without blocks and expressions. Once a model has them, giving them again compiles it anew."""
    return {k: value for k, value in given.items() if not isinstance(value, Component | Expression)}
