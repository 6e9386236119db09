"""From observations to a figure with a 95 % interval. The speaker is the unit of resampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unlearnbench.contracts.metric import Metric, Series, Vector
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.records import Figure

_RESAMPLES = 4000
_TAIL = 0.025
# One seed for every series, so that systems with equal observations get equal intervals.
_SEED = 0


@dataclass(frozen=True)
class _Sample:
    """Observations in a fixed order, with speakers numbered from 0."""

    values: Vector
    weights: Vector
    speakers: NDArray[np.intp]

    @property
    def speaker_count(self) -> int:
        return int(self.speakers.max()) + 1

    def totals(self) -> Vector:
        """Each speaker's weighted sum and weight, (speakers, 2): all that a weighted mean depends on."""
        parts = (self.values * self.weights, self.weights)
        return np.stack([np.bincount(self.speakers, part) for part in parts], axis=1).astype(np.float64)


def summarise(metric: Metric, series: Series, method: str) -> Figure:
    """Reduce a series. The result does not depend on the order of its observations.

    Rates are taken to lie in [0, 1]. A metric can say otherwise, either way, with an `is_bounded` attribute.
    """
    sample = _sample(series)
    value = float(metric.reduce(sample.values, sample.weights))
    low = high = None
    if sample.speaker_count > 1:
        low, high = _interval(metric, series, sample)
        low, high = min(low, value), max(high, value)
    return Figure(
        method=method,
        metric=series.metric,
        split=series.split,
        judge=series.judge,
        value=value,
        low=low,
        high=high,
        n=len(series.observations),
        goal=series.goal,
        target=series.target,
        chance=series.chance,
        is_rate=series.is_rate,
    )


def _sample(series: Series) -> _Sample:
    name = f"Metric {series.metric} on the {series.split} split"
    if not series.observations:
        raise UnlearnbenchError(f"{name} has no observations.")
    for one in series.observations:
        if not (np.isfinite(one.value) and 0 < one.weight < np.inf):
            raise UnlearnbenchError(
                f"{name} gave clip {one.clip} the value {one.value} and the weight {one.weight}. "
                "Both must be finite, and the weight positive."
            )
    rows = sorted((one.speaker, one.clip, one.value, one.weight) for one in series.observations)
    speakers, _, values, weights = zip(*rows, strict=True)
    numbers = np.unique_inverse(speakers).inverse_indices
    return _Sample(np.array(values, dtype=np.float64), np.array(weights, dtype=np.float64), numbers)


def _interval(metric: Metric, series: Series, sample: _Sample) -> tuple[float, float]:
    random = np.random.default_rng(_SEED)
    is_mean = type(metric).reduce is Metric.reduce
    is_bounded = series.is_rate if metric.is_bounded is None else metric.is_bounded
    if is_mean and is_bounded and np.all((sample.values >= 0) & (sample.values <= 1)):
        lows, highs = _bounded_means(sample, random)
    else:
        draws = random.integers(sample.speaker_count, size=(_RESAMPLES, sample.speaker_count))
        lows = highs = _means(sample, draws) if is_mean else _reductions(metric, sample, draws)
    return float(np.quantile(lows, _TAIL)), float(np.quantile(highs, 1 - _TAIL))


def _means(sample: _Sample, draws: NDArray[np.integer]) -> Vector:
    sums, weights = sample.totals().T
    return sums[draws].sum(axis=1) / weights[draws].sum(axis=1)


def _reductions(metric: Metric, sample: _Sample, draws: NDArray[np.integer]) -> Vector:
    rows = [np.flatnonzero(sample.speakers == speaker) for speaker in range(sample.speaker_count)]
    resamples = (np.concatenate([rows[speaker] for speaker in draw]) for draw in draws)
    return np.array([metric.reduce(sample.values[picked], sample.weights[picked]) for picked in resamples])


def _bounded_means(sample: _Sample, random: np.random.Generator) -> tuple[Vector, Vector]:
    """A Bayesian bootstrap with one unseen speaker, who scores 0 for the lower end and 1 for the upper.

    Plain resampling cannot produce an event that it has not seen, and so gives [0, 0] for a rate of 0.
    If k of n speakers score 1 and the rest 0, these means follow Beta(k, n - k + 1) and Beta(k + 1, n - k),
    which is the Clopper-Pearson interval.
    """
    totals = sample.totals()
    sums, weights = (random.standard_exponential((_RESAMPLES, sample.speaker_count)) @ totals).T
    unseen = random.standard_exponential(_RESAMPLES) * totals[:, 1].mean()
    return sums / (weights + unseen), np.minimum((sums + unseen) / (weights + unseen), 1.0)
