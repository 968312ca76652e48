"""Levels within levels and lists: choosing, replacing, comparing and going on."""

import warnings

import pytest
from acausal.components import blocks
from helpers import assert_names, message_of

import acausal as ac


class Gain(ac.Component):
    u, y = ac.Input(), ac.Output()
    k = ac.Parameter(default=1)

    def equations(self):
        yield self.y == self.k * self.u


class Offset(Gain):
    w = ac.Input(default=0)

    def equations(self):
        yield self.y == self.u + self.w


class Lag(Gain):
    x = ac.Variable(start=0)

    def equations(self):
        yield ac.der(self.x) == self.u - self.x
        yield self.y == self.x


class Wrapper(ac.Component):
    u, y = ac.Input(), ac.Output()
    inner = ac.Option(default=(("a", 2), ("b", 3)))

    def build(self):
        self.r = gains(**dict(self.inner))
        self.r.u = self.u
        self.connect(self.r.y, self.y)


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ac.ModelWarning)
        yield


def gains(**levels):
    return ac.Variants({name: Gain(k=k) for name, k in levels.items()}, u=1)


def system(x):
    m = ac.System("rig")
    m.x = x
    return m


def nested(**more):
    return system(ac.Variants({"plain": Gain(), **more, "wrapped": Wrapper()}, u=1))


def output(m, name="x.y", **options):
    return ac.simulate(m, 1, **options)[name][..., -1].tolist()


def outputs_of(report, m, name="x.y"):
    """Each run's `variants` must lead to that run."""
    values = [run.result[name][..., -1].tolist() for run in report.runs]
    assert values == [output(m, name, variants=run.variants) for run in report.runs]
    return values


def test_a_nested_variants_can_be_named_by_its_object():
    m = nested(other=Wrapper(inner=(("a", 4), ("b", 5))))
    for model in (m, ac.compile(m)):
        assert output(model, variants={m.x.r: "b", m.x: "wrapped"}) == 3
        assert output(model, variants={m.x: "other", m.x.r: "b"}) == 5
    with pytest.warns(ac.ModelWarning, match="no effect"):
        assert output(m, variants={m.x.r: "b"}) == 1
    assert output(ac.replace(m, m.x.r, Gain(k=7)), variants={"x": "wrapped"}) == 7
    report = ac.compare(m, 1, outputs="x.y", reference={m.x: "wrapped", m.x.r: "b"})
    assert report.runs[0].variants == {"x": "wrapped", "x.r": "b"}


def test_a_variants_is_no_level():
    assert_names(message_of(lambda: ac.Variants({"a": Gain(), "b": gains(c=1)})), "'b'", "wrap")


def test_replace_keeps_the_inputs_of_every_level():
    m = system(ac.Variants({"gain": Gain(), "a": Offset(), "b": Offset()}, u=2, w=5))
    assert output(ac.replace(m, "x", Offset())) == 7
    m.x["b"].w = 6
    assert_names(message_of(lambda: ac.replace(m, "x", Offset())), "x.w", "different", "w=")
    assert output(ac.replace(m, "x", Offset(w=1))) == 3
    again = ac.replace(m, "x", ac.Variants({"a": Offset(), "b": Offset()}))
    assert [output(again, variants={"x": level}) for level in "ab"] == [7, 8]


def test_a_new_part_may_read_the_old_one_only_if_it_holds_it():
    m = system(Gain(k=2, u=1))
    assert_names(message_of(lambda: ac.replace(m, "x", Gain(k=10 * m.x.k))), "x.k", "Parameter")
    assert output(ac.replace(m, "x", ac.Variants({"old": m.x, "new": Gain()}))) == 2


def test_assignment_reaches_the_block_at_an_input():
    m = system(Gain(u=blocks.Step(height=3)))
    m.x.u.height = 4
    assert output(m) == 4
    assert_names(message_of(lambda: setattr(m.x.u, "hight", 1)), "'height'")
    assert_names(message_of(lambda: setattr(m.x.k, "height", 1)), "no block")
    m.u = ac.Input(default=blocks.Step(height=3))
    m.u.height = 5
    assert output(m, "u") == 5


def test_assignment_reaches_the_block_of_each_level():
    m = system(ac.Variants({"a": Gain(), "b": Gain(k=2)}, u=blocks.Step(height=3)))
    m.x.u.height = 4
    assert [output(m, variants={"x": level}) for level in "ab"] == [4, 8]
    m.x["b"].u = blocks.Step(height=3)
    m.x.u.height = 5
    assert [output(m, variants={"x": level}) for level in "ab"] == [5, 10]
    assert output(m, variants={"x": "b"}, parameters={m.x.u.height: 6}) == 12


def test_going_on_across_levels_that_share_no_state():
    m = system(ac.Variants({"gain": Gain(), "lag": Lag()}, u=1))
    first = ac.simulate(m, 1, variants={"x": "lag"})
    assert output(m, initial=first) == 1
    assert output(m, initial=ac.simulate(m, 1), variants={"x": "lag"}) == first.final["x.y"]
    assert message_of(lambda: ac.simulate(Lag(u=1), 1, initial=first)).count("x.x") == 1


def test_a_candidate_overrides_the_reference_but_not_what_is_fixed():
    m = system([gains(a=1, b=2, c=3) for _ in range(3)])
    report = ac.compare(
        m,
        1,
        outputs="x[*].y",
        reference={"x[0]": "c", "x[1]": "c"},
        candidates=[{"x[*]": "a"}, {"x[1]": "a"}],
        variants={"x[2]": "b"},
    )
    assert outputs_of(report, m, "x[*].y") == [[3, 3, 2], [1, 1, 2], [3, 1, 2]]


def test_the_default_reference_is_the_last_level_of_unlike_parts():
    m = system([gains(a=1, b=2), gains(c=3, d=4), gains(a=1, b=2), gains(b=5, a=6)])
    values = outputs_of(ac.compare(m, 1, outputs="x[*].y"), m, "x[*].y")
    assert values[0] == [2, 4, 2, 6]
    assert len(set(map(tuple, values))) == len(values) == 8


@pytest.mark.parametrize("reference", [None, {"x": "wrapped", "x.r": "b"}])
def test_nested_levels_are_each_run_once(reference):
    m = nested()
    for model in (m, ac.compile(m)):
        report = ac.compare(model, 1, outputs="x.y", reference=reference)
        assert outputs_of(report, m) == [3, 1, 2]
        assert report.runs[1].variants == {"x": "plain"}


def test_levels_may_nest_other_levels_at_one_path():
    m = nested(other=Wrapper(inner=(("c", 4), ("d", 5))))
    assert outputs_of(ac.compare(m, 1, outputs="x.y"), m) == [3, 1, 4, 5, 2]


def test_compare_names_wrong_and_idle_entries():
    def compare(**options):
        return lambda: ac.compare(nested(), 1, outputs="x.y", **options)

    assert_names(message_of(compare(reference={"x": "fine"})), "'fine'", "'wrapped'")
    assert_names(message_of(compare(candidates=[{"z": "plain"}])), "'z'")
    with pytest.warns(ac.ModelWarning, match="no effect"):
        compare(reference={"x": "plain"}, candidates=[{"x.r": "a"}])()


def test_a_pattern_in_outputs_compares_the_common_matches():
    report = ac.compare(nested(), 1, outputs="*.y")
    assert [run.error for run in report.runs] == pytest.approx([0, 2 / 3, 1 / 3])
