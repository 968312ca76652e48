"""What a reader must know before trusting a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from acausal.analysis.fitting.held_tables import departures
from acausal.compiler.structure.diagnostics import cautions
from acausal.report.document import Message
from acausal.simulation.result import Result

_MOST_MESSAGES = 200


def compiler_warnings(result: Result) -> list[str]:
    """A model that was compiled earlier has given them then, and not in this run."""
    program = result._recording.program
    return [*program.flat.warnings, *cautions(program.flat, program.system)]


def run_warnings(result: Result) -> Iterator[str]:
    """With the violations of which neither a warning nor the failure tells."""
    yield from result._warnings
    told = [*result._warnings, result._failure or ""]
    held = departures(result) if result._recording.outputs is None and len(result._t) else ()
    for each in [*result.violations, *held]:
        message = each.message or "a requirement fails"
        source = re.compile(rf"(?<![\w.]){re.escape(each.source)}[ ,:]" if each.source else "")
        if not any(message in text and source.search(text) for text in told):
            yield f"From t = {each.time:.7g} s, in {each.source or 'the model'}: {message}"


def ending(result: Result) -> list[Message]:
    if result._failure is not None:
        return [Message(result._failure, "bad")]
    if result.terminated is None:
        return []
    reached = result._recording.reached
    return [Message(f"The run was terminated at t = {reached:.7g} s: {result.terminated}", "doubt")]


def warning_messages(texts: Iterable[str]) -> list[Message]:
    """Each once."""
    distinct = list(dict.fromkeys(texts))
    if (hidden := len(distinct) - _MOST_MESSAGES) > 0:
        distinct[_MOST_MESSAGES:] = [f"{hidden:,} more warnings are left out."]
    return [Message(text, "doubt") for text in distinct]
