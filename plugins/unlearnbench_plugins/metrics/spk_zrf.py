"""spk-ZRF as the TGU authors compute it (arXiv 2507.20140): z-scores, softmax, divergence in nats."""

import math
from collections.abc import Iterator

import numpy as np

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series, Vector
from unlearnbench_plugins.metrics.splits import by_split
from unlearnbench_plugins.metrics.voices import direction, voice_of

_FLOOR = 1 - math.log(2)


class SpeakerZrf(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for judge in evidence.enrolment:
            for split, clips in by_split(evidence.clips):
                observations = [
                    Observation(clip.id, clip.speaker, _zrf(clip, judge, reference))
                    for clip in clips
                    if (reference := direction(clip.unprompted.get(judge))) is not None
                ]
                if observations:
                    yield Series("spk-zrf", split, judge, observations, "none")


def _zrf(clip: JudgedClip, judge: str, reference: Vector) -> float:
    if (voice := voice_of(clip, judge)) is None:
        # 1 means that the prompt was ignored: the aim for a forget speaker, a fault for any other.
        return _FLOOR if clip.split == "forget" else 1.0
    p, q = _distribution(voice), _distribution(reference)
    middle = (p + q) / 2
    return float(1 - (p @ np.log(p / middle) + q @ np.log(q / middle)) / 2)


def _distribution(embedding: Vector) -> Vector:
    """The softmax of the embedding's z-scores; uniform for a constant embedding."""
    mass = np.exp((embedding - embedding.mean()) / (embedding.std() or 1.0))
    return mass / mass.sum()
