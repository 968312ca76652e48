"""Random numbers as a formula of a seed and a counter, so that they need no state.

The counter is enciphered by a Feistel network, as in counter-based generators (Salmon et al.,
"Parallel random numbers: as easy as 1, 2, 3", 2011). Each round takes the middle bits of a square.
Words have 26 bits, so all arithmetic is exact in doubles, and the same on every machine.

Users rely on a seed for their results: the numbers must never change.
"""

from __future__ import annotations

from math import isqrt
from typing import Any

import acausal as ac

_WORD, _HALF_WORD = 2**26, 2**13
_KEYS = [isqrt(prime * _WORD**2) % _WORD for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
SEED_LIMIT = _WORD**2 - 1


def uniform_pair(seed: Any, counter: Any) -> tuple[Any, Any]:
    """Two independent numbers between 0 and 1, ends excluded, for whole numbers below 2⁵²."""
    first, stride = _enciphered(seed, _KEYS)
    keys = [(key + first + k * stride) % _WORD for k, key in enumerate(_KEYS)]
    high, low = _enciphered(counter, keys)
    return (high + 0.5) / _WORD, (low + 0.5) / _WORD


def _enciphered(number: Any, keys: list[Any]) -> tuple[Any, Any]:
    high, low = ac.floor(number / _WORD), number % _WORD
    for key in keys:
        word = (low + key) % _WORD
        high, low = low, (high + ac.floor(word * word / _HALF_WORD)) % _WORD
    return high, low
