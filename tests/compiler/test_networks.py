"""A quick share of the random networks."""

from collections import Counter
from itertools import count, islice

import networks
import pytest


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_networks_match_their_pencils_or_are_singular(first):
    solver = "radau" if first % 100 else "auto"
    outcomes = Counter(networks.check(seed, solver) for seed in range(first, first + 50))
    assert outcomes["regular"] > 20
    assert outcomes["singular"] > 5


@pytest.mark.parametrize("seed", [940, 1111, 2532, 7403])
def test_a_state_that_is_only_rounding_or_the_error_of_others_is_not_chased(seed):
    assert networks.check(seed) == "regular"


@pytest.mark.parametrize("seed", [*islice(filter(networks.is_regular, count()), 40), 1394, 1876])
def test_the_order_of_parts_does_not_change_an_inconsistent_start(seed):
    networks.check_order_with_constant_sources(seed)
