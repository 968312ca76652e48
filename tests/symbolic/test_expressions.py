import pickle
import random

import pytest

from acausal.symbolic import nodes
from acausal.symbolic.calculus import differentiate, differentiate_in_time
from acausal.symbolic.operations import UFUNCS
from acausal.symbolic.printing import render

pytestmark = pytest.mark.quick

X, Y = nodes.variable(0), nodes.variable(1)


def evaluate(root, *values):
    return float(nodes.evaluate(root, lambda leaf: values[leaf.value]))


def make_arithmetic(seed, depth=4):
    """Return a random formula in X and Y, nested on both sides of each operator."""
    draw = random.Random(seed)

    def grow(depth):
        if depth == 0:
            return draw.choice([X, Y])
        op = draw.choice(["add", "sub", "mul", "div", "neg"])
        if op == "div":
            return grow(depth - 1) / (nodes.TWO + nodes.apply("pow", grow(depth - 1), nodes.TWO))
        return nodes.apply(op, *(grow(depth - 1) for _ in range(UFUNCS[op].nin)))

    return grow(depth)


@pytest.mark.parametrize("op", UFUNCS)
def test_each_derivative_agrees_with_a_central_difference(op):
    formula = nodes.apply(op, *[X * X, Y - X][: UFUNCS[op].nin])
    x, y, h = (1.3 if op == "acosh" else 0.6), 1.7, 1e-6
    difference = (evaluate(formula, x + h, y) - evaluate(formula, x - h, y)) / (2 * h)
    assert evaluate(differentiate(formula, X), x, y) == pytest.approx(difference, rel=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_a_time_derivative_follows_the_path(seed):
    formula, h = make_arithmetic(seed), 1e-6
    before, after = (evaluate(formula, 0.6 + 2 * t, 1.7 - 3 * t) for t in (-h, h))
    rate = evaluate(differentiate_in_time(formula, 2), 0.6, 1.7, 2, -3)
    assert rate == pytest.approx((after - before) / (2 * h), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_python_reads_a_printed_formula_as_it_was_built(seed):
    formula = make_arithmetic(seed)
    text = render(formula, lambda leaf: "xy"[leaf.value], max_length=10_000)
    assert eval(text, {"x": 0.6, "y": 1.7}) == pytest.approx(evaluate(formula, 0.6, 1.7))


def test_a_sum_deeper_than_the_stack_is_differentiated_and_pickled():
    total = sum((nodes.constant(k) * X for k in range(1, 5_001)), Y)
    assert differentiate(total, X) is nodes.constant(5_000 * 5_001 / 2)
    assert pickle.loads(pickle.dumps(total)) is total
