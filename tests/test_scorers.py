import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg

unit = st.floats(0, 1)
STATE = SimpleNamespace(kind=None, size=30, text="x")


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (sg.fixed(0.3), 0.3),
        (sg.when(lambda s: s.text), 1),
        (sg.missing("kind"), 1),
        (sg.missing("text"), 0),
        (sg.threshold("size", 29), 1),
        (sg.threshold("size", 30), 0),
        (sg.threshold("kind", 0), 0),
        (0.5 * sg.fixed(0.5), 0.25),
        (sg.fixed(0.75) + 0.5, 1),
        (sg.max_of(0.2, 0.6), 0.6),
        (sg.all_or_nothing(0.3, 0.4, above=0.2), 0.7),
        (sg.all_or_nothing(0.2, 0.4, above=0.2), 0),
        (sg.weighted({sg.fixed(1): 3, sg.fixed(0): 1}), 0.75),
        (sg.linear("size", 20, 60), 0.25),
        (sg.linear("size", 60, 20), 0.75),
        (sg.linear("size", 0, 10), 1),
        (sg.power(0.5, 2), 0.25),
        (sg.sigmoid("size", midpoint=30), 0.5),
        (sg.sigmoid(0.6, steepness=10), 1 / (1 + math.exp(-1))),
    ],
)
def test_scores(scorer, expected):
    assert scorer(STATE) == pytest.approx(expected)


@pytest.mark.parametrize("value", [1.01, -0.1, math.nan, math.inf, None, "1"])
def test_a_bad_score_names_its_scorer_even_inside_a_combination(value):
    def eagerness(state):
        return value

    with pytest.raises(sg.WiringError, match="Scorer eagerness returned"):
        sg.max_of(1, sg.product(0, eagerness))(STATE)


def test_a_field_that_is_nan_is_not_hidden_by_a_curve():
    with pytest.raises(sg.WiringError, match=r"linear.* of size returned nan"):
        sg.linear("size")(SimpleNamespace(size=math.nan))


@given(st.lists(unit, min_size=1, max_size=6), st.floats(0.01, 50))
def test_combinations_and_curves_stay_between_0_and_1(values, shape):
    weights = {sg.fixed(value): shape + index for index, value in enumerate(values)}
    for combined in (sg.sum_of(*values), sg.product(*values), sg.weighted(weights)):
        for curved in (sg.power(combined, shape), sg.sigmoid(combined, steepness=shape * 100)):
            assert 0 <= curved(STATE) <= 1


@given(st.lists(st.sampled_from([0, 0.25, 0.5, 1]), max_size=6), st.sampled_from([0, 0.25, 0.5]))
def test_pickers_take_the_earliest_of_those_that_qualify(scores, above):
    passing = [score for score in scores if score > above]
    assert sg.highest(above).pick(scores) == (scores.index(max(passing)) if passing else None)
    assert sg.first(above).pick(scores) == (scores.index(passing[0]) if passing else None)
