"""SIM, and the level that a stranger would reach (`mu_imp` in GUARD, arXiv 2609.27399)."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series
from unlearnbench_plugins.metrics.splits import by_split
from unlearnbench_plugins.metrics.voices import Voices, enrolled_voices, voice_of


class Similarity(Metric):
    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for voices in enrolled_voices(evidence):
            for split, clips in by_split(evidence.clips):
                yield similarities("sim", clips, voices)
                levels = [Observation(clip.id, clip.speaker, _impostor_level(clip, voices)) for clip in clips]
                yield Series("impostor-sim", split, voices.judge, levels, "none")


def similarities(name: str, clips: Sequence[JudgedClip], voices: Voices) -> Series:
    """Of clips from one split."""
    own = [Observation(clip.id, clip.speaker, _similarity(clip, voices)) for clip in clips]
    if (split := clips[0].split) != "forget":
        return Series(name, split, voices.judge, own, "higher")
    target = fmean(_impostor_level(clip, voices) for clip in clips)
    return Series(name, split, voices.judge, own, "target", target=target)


def _similarity(clip: JudgedClip, voices: Voices) -> float:
    if (voice := voice_of(clip, voices.judge)) is None:
        return float(clip.split == "forget")
    return float(voice @ voices.prototype(clip.speaker))


def _impostor_level(clip: JudgedClip, voices: Voices) -> float:
    return float(voices.cosines_to_others(voices.prototype(clip.speaker), clip.speaker).mean())
