"""Patterns of paths."""

from __future__ import annotations

import re


def pattern_expression(pattern: str) -> re.Pattern[str]:
    """Only `*` is special: brackets and dots stand for themselves."""
    return re.compile(".*".join(map(re.escape, pattern.split("*"))))
