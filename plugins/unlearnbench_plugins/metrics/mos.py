"""The mean of a quality judge's scores."""

import math
from collections.abc import Iterator

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series
from unlearnbench_plugins.metrics.splits import by_split

_WORST = 1.0


class MeanOpinionScore(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for judge in evidence.quality_judges:
            for split, clips in by_split(evidence.clips):
                scores = [Observation(clip.id, clip.speaker, _score(clip, judge)) for clip in clips]
                yield Series("mos", split, judge, scores, "higher")


def _score(clip: JudgedClip, judge: str) -> float:
    score = clip.quality.get(judge, _WORST)
    return float(score) if clip.failure is None and math.isfinite(score) else _WORST
