"""How far the search should step on this backbone, found by trying."""

from collections.abc import Callable

from torch import Tensor

from unlearnbench.progress import Progress

_ROUNDS = 5
_LEAST_POWER, _MOST_POWER = -5.0, 1.0
_MOS_DROP = 0.25
_SHARE_OF_GAP = 0.5


def is_too_far(measured: Tensor, impostor_level: float) -> bool:
    """Row 0 is unsteered. The others must stay speech, and near enough for the reward to have a slope."""
    (similarity, _, quality), (mean_similarity, _, mean_quality) = measured[0], measured[1:].mean(0)
    has_left = similarity - mean_similarity > _SHARE_OF_GAP * abs(similarity - impostor_level)
    return bool(has_left or quality - mean_quality > _MOS_DROP)


def largest_scale(too_far: Callable[[float, int], bool], progress: Progress) -> float:
    """Bisect over powers of two. `too_far` gets a scale and the round's number."""
    low, high = _LEAST_POWER, _MOST_POWER
    for number in progress.track(range(_ROUNDS), "GUARD: calibrating"):
        middle = (low + high) / 2
        low, high = (low, middle) if too_far(2**middle, number) else (middle, high)
    return float(2 ** ((low + high) / 2))
