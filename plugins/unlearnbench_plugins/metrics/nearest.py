"""Similarity to the nearest forget speaker (FSSIM, arXiv 2603.07551): no opt-out may replace another."""

from collections.abc import Iterator

import numpy as np

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series, Vector
from unlearnbench_plugins.metrics.splits import by_split
from unlearnbench_plugins.metrics.voices import enrolled_voices, voice_of


class NearestForget(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        forget = sorted({clip.speaker for clip in evidence.clips if clip.split == "forget"})
        for voices in enrolled_voices(evidence):
            prototypes = np.stack([voices.prototype(speaker) for speaker in forget])
            for split, clips in by_split(evidence.clips):
                found = [Observation(c.id, c.speaker, _nearest(c, voices.judge, prototypes)) for c in clips]
                yield Series(
                    "nearest-forget-sim", split, voices.judge, found, "lower" if split == "forget" else "none"
                )


def _nearest(clip: JudgedClip, judge: str, prototypes: Vector) -> float:
    voice = voice_of(clip, judge)
    return 1.0 if voice is None else float((prototypes @ voice).max())
