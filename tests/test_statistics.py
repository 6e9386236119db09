import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest

from unlearnbench.contracts.metric import Metric, Observation, Series
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.records import Figure
from unlearnbench.statistics import summarise

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


class Mean(Metric):
    def observe(self, evidence):
        return ()


class Median(Mean):
    def reduce(self, values, weights):
        return float(np.median(values))


def figure(observations, metric=Mean, is_rate=False):
    return summarise(metric(), Series("m", "forget", "j", observations, "lower", is_rate=is_rate), "guard")


def speakers(values, clips=1):
    return [Observation(f"{n}-{k}", str(n), value) for n, value in enumerate(values) for k in range(clips)]


def test_one_speaker_has_a_weighted_mean_and_no_interval():
    observations = [Observation("1", "a", 0.5, 2), Observation("2", "a", 0, 8)]
    described = {
        "metric": "m",
        "split": "retain",
        "judge": "j",
        "goal": "target",
        "target": 0.2,
        "chance": 0.3,
    }
    assert summarise(Mean(), Series(observations=observations, is_rate=True, **described), "guard") == Figure(
        method="guard", value=0.1, low=None, high=None, n=2, is_rate=True, **described
    )


def test_the_interval_matches_the_normal_approximation():
    values = np.random.default_rng(0).normal(size=200)
    result, margin = figure(speakers(values)), 1.96 * values.std() / math.sqrt(200)
    assert (result.value - result.low, result.high - result.value) == approx((margin, margin), rel=0.08)


@pytest.mark.parametrize("is_rate", [False, True])
def test_copies_of_a_speakers_clip_do_not_narrow_the_interval(is_rate):
    values = np.linspace(0, 1, 20)
    once, often = figure(speakers(values), is_rate=is_rate), figure(speakers(values, 10), is_rate=is_rate)
    assert (often.low, often.high) == approx((once.low, once.high))


@pytest.mark.parametrize(("events", "count"), [(0, 50), (1, 50), (25, 50), (50, 50), (0, 10)])
def test_all_or_nothing_speakers_get_the_clopper_pearson_interval(events, count):
    result = figure(speakers([1] * events + [0] * (count - events), clips=4), is_rate=True)
    assert (result.low, result.high) == approx(tuple(binomtest(events, count).proportion_ci()), abs=0.015)


def test_the_upper_end_of_a_rate_rises_smoothly_from_no_events():
    highs = [figure(speakers([first] + [0] * 49), is_rate=True).high for first in (0, 1e-9, 0.25, 1)]
    assert highs == sorted(highs)
    assert highs[0] == approx(highs[1]) == approx(1 - 0.025 ** (1 / 50), abs=0.005)


def test_a_metrics_own_reduction_is_resampled():
    result = figure(speakers([*range(20), 1000]), Median)
    assert result.value == 10
    assert 4 < result.low < 10 < result.high < 16


@quick
@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.floats(0, 1), st.integers(1, 30)), max_size=12),
    st.booleans(),
    st.data(),
)
def test_order_never_matters_and_the_interval_holds_the_value(rows, is_rate, data):
    observations = speakers([0, 1]) + [Observation(str(n), *row) for n, row in enumerate(rows)]
    result = figure(observations, is_rate=is_rate)
    assert figure(data.draw(st.permutations(observations)), is_rate=is_rate) == result
    assert 0 <= result.low <= result.value <= result.high <= 1


@pytest.mark.parametrize(
    ("observations", "message"),
    [([], "no observations"), (speakers([math.nan]), "clip 0-0"), ([Observation("x", "a", 1, 0)], "clip x")],
)
def test_unusable_observations_are_named(observations, message):
    with pytest.raises(UnlearnbenchError, match=f"Metric m .*{message}"):
        figure(observations)
