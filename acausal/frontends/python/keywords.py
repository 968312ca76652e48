"""The keywords that a class of parts takes, for `help` and for completion in a notebook."""

from __future__ import annotations

import inspect
import keyword
from typing import Any

from acausal.frontends.python.language.declarations import Settable, Shaped, is_declared_array


class Keywords:
    """Serves as `__signature__`."""

    def __get__(self, part: object, cls: Any) -> inspect.Signature | None:
        if part is not None:
            return None
        written = list(inspect.signature(cls.__init__).parameters.values())[1:]
        if not any(each.kind is each.VAR_KEYWORD for each in written):
            return inspect.Signature(written)
        open_ended = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
        own = {each.name: each for each in written if each.kind not in open_ended}
        arrays = [name for name in dir(cls) if name[0] != "_" and _takes_array(getattr(cls, name))]
        for name in [*cls._settable, *arrays, "initial", "guess"]:
            if name.isidentifier() and not keyword.iskeyword(name) and name not in own:
                default = getattr(cls._settable.get(name), "default", None)
                shown = default if isinstance(default, int | float | str) else None
                own[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=shown)
        return inspect.Signature(list(own.values()))


def _takes_array(value: Any) -> bool:
    if isinstance(value, Shaped):
        return issubclass(value._kind, Settable)
    return is_declared_array(value) and isinstance(value.flat[0], Settable)
