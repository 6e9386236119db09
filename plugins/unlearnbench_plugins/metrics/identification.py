"""id@N: top-1 identification among the true speaker and N - 1 others, exact over all such galleries."""

from collections.abc import Iterator
from math import comb

from unlearnbench.contracts.metric import Evidence, Goal, JudgedClip, Metric, Observation, Series
from unlearnbench.errors import UnlearnbenchError
from unlearnbench_plugins.metrics.splits import by_split
from unlearnbench_plugins.metrics.voices import Voices, count_rivals, enrolled_voices, voice_of


class Identification(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for voices in enrolled_voices(evidence):
            for size in sorted(set(evidence.galleries)):
                if not 1 <= size <= len(voices):
                    raise UnlearnbenchError(f"No gallery of {size} can be drawn from {len(voices)} speakers.")
                for split, clips in by_split(evidence.clips):
                    hits = [Observation(clip.id, clip.speaker, _hit(clip, voices, size)) for clip in clips]
                    goal: Goal = "lower" if split == "forget" else "higher"
                    yield Series(f"id@{size}", split, voices.judge, hits, goal, chance=1 / size, is_rate=True)


def _hit(clip: JudgedClip, voices: Voices, size: int) -> float:
    """With m of the n others ahead, the true speaker wins C(n - m, N - 1) of the C(n, N - 1) galleries."""
    if (voice := voice_of(clip, voices.judge)) is None:
        return float(clip.split == "forget")
    rivals = voices.cosines_to_others(voice, clip.speaker)
    ahead, tied = count_rivals(float(voice @ voices.prototype(clip.speaker)), rivals)
    # Among tied speakers, the true one is equally likely to take each place.
    wins = sum(comb(len(rivals) - ahead - place, size - 1) for place in range(tied + 1))
    return wins / ((tied + 1) * comb(len(rivals), size - 1))
