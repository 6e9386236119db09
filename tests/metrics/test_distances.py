from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_world import figures

from unlearnbench import UnlearnbenchError
from unlearnbench.contracts.metric import Evidence, JudgedClip
from unlearnbench.statistics import summarise
from unlearnbench_plugins.metrics.fsd import FrechetSpeechDistance, frechet_distance
from unlearnbench_plugins.metrics.nearest import NearestForget


def clips(rows):
    return [
        JudgedClip(str(n), str(n // 2), "forget", None, {}, {}, {}, features={"w": row})
        for n, row in enumerate(rows)
    ]


def fsd(made, real):
    metric = FrechetSpeechDistance()
    (series,) = metric.observe(Evidence(made, {}, (), (), real=real))
    return summarise(metric, series, "m")


def test_the_frechet_distance_by_hand():
    """Means 0 and 3, deviations 1 and 2: 9 + (2 - 1)^2."""
    first = np.array([[-1.0], [0], [1]])
    assert frechet_distance(first, 3 + 2 * first) == pytest.approx(10)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000))
def test_it_agrees_with_the_matrix_root(seed):
    random = np.random.default_rng(seed)
    first, second = (random.normal(size=(rows, 4)) @ random.normal(size=(4, 4)) for rows in (20, 30))
    one, other = np.cov(first.T), np.cov(second.T)
    trace = np.trace(one + other - 2 * scipy.linalg.sqrtm(one @ other)).real
    assert frechet_distance(first, second) == pytest.approx(
        np.square(first.mean(0) - second.mean(0)).sum() + trace
    )


def test_a_shift_gives_its_square_and_a_failure_only_adds():
    rows = np.random.default_rng(0).normal(size=(40, 3))
    made = clips(rows + np.array([1, 2, 2]))
    assert fsd(clips(rows), clips(rows)).value == pytest.approx(0, abs=1e-9)
    assert fsd(made, clips(rows)).value == pytest.approx(9)
    assert fsd([replace(made[0], failure="silent", features={}), *made[1:]], clips(rows)).value > 11


def test_the_interval_is_as_wide_as_the_spread_between_samples():
    random = np.random.default_rng(0)
    found = [fsd(clips(random.normal(2, 1, (60, 2))), clips(random.normal(size=(60, 2)))) for _ in range(40)]
    width = np.mean([figure.high - figure.low for figure in found])
    assert width == pytest.approx(3.92 * np.std([figure.value for figure in found]), rel=0.3)


def test_fsd_needs_its_judge(world):
    with pytest.raises(UnlearnbenchError, match="fsd needs a feature judge"):
        world.run(settings={"benchmark.metrics": ["fsd"]})
    found = figures(world.run("noise", {"benchmark.metrics": ["fsd"], "judges.features.plugin": "pitch"}))
    assert found["none", "fsd", "forget"] < 0.2 * found["noise", "fsd", "forget"]


def test_the_nearest_forget_speaker_need_not_be_the_clips_own():
    enrolment = {"j": dict(zip("abc", np.eye(3)[:, None], strict=True))}
    heard = [
        JudgedClip("1", "a", "forget", None, {"j": np.array([0, 0.6, 0.8])}, {}, {}),
        JudgedClip("2", "b", "forget", "silent", {}, {}, {}),
    ]
    (series,) = NearestForget().observe(Evidence(heard, enrolment, (), ()))
    assert [one.value for one in series.observations] == pytest.approx([0.6, 1])
