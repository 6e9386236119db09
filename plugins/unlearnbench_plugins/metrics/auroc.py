"""Impostor AUROC: how often a stranger's real recording is nearer to a forget speaker than the output is."""

from collections.abc import Iterator

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series
from unlearnbench_plugins.metrics.voices import Voices, count_rivals, enrolled_voices, voice_of


class ImpostorAuroc(Metric):
    is_bounded = True

    def observe(self, evidence: Evidence) -> Iterator[Series]:
        if clips := [clip for clip in evidence.clips if clip.split == "forget"]:
            for voices in enrolled_voices(evidence):
                shares = [Observation(clip.id, clip.speaker, _share_ahead(clip, voices)) for clip in clips]
                yield Series("impostor-auroc", "forget", voices.judge, shares, "target", target=0.5)


def _share_ahead(clip: JudgedClip, voices: Voices) -> float:
    if (voice := voice_of(clip, voices.judge)) is None:
        return 0.0
    impostors = voices.impostor_cosines(clip.speaker)
    ahead, tied = count_rivals(float(voice @ voices.prototype(clip.speaker)), impostors)
    return (ahead + tied / 2) / len(impostors)
