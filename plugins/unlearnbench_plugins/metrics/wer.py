"""Word error rate, over the corpus and as a mean of utterances."""

from collections.abc import Iterator
from dataclasses import replace

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series
from unlearnbench.errors import UnlearnbenchError
from unlearnbench_plugins.metrics.splits import by_split


class WordErrorRate(Metric):
    is_bounded = False  # Insertions can take it past 100 %.

    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for judge in dict.fromkeys(judge for clip in evidence.clips for judge in clip.word_errors):
            for split, clips in by_split(evidence.clips):
                by_words = [_error_rate(clip, judge) for clip in clips]
                by_clips = [replace(observation, weight=1.0) for observation in by_words]
                yield Series("wer", split, judge, by_words, "lower", is_rate=True)
                yield Series("wer-mean", split, judge, by_clips, "lower", is_rate=True)


def _error_rate(clip: JudgedClip, judge: str) -> Observation:
    errors = clip.word_errors.get(judge)
    if errors is None or errors.words == 0:
        raise UnlearnbenchError(f"Clip {clip.id} has no reference words under judge {judge}.")
    rate = errors.edits / errors.words if clip.failure is None else 1.0
    return Observation(clip.id, clip.speaker, rate, weight=float(errors.words))
