"""The built-in judges."""

from unlearnbench.hooks import Entry, hookimpl


@hookimpl
def register_judges() -> list[Entry]:
    return [
        Entry("ecapa", f"{__name__}.ecapa:Ecapa", "Speaker: SpeechBrain's ECAPA-TDNN"),
        Entry("campplus", f"{__name__}.campplus:CamPlusPlus", "Speaker: 3D-Speaker's CAM++"),
        Entry("wavlm-ecapa", f"{__name__}.wavlm_ecapa:WavLMEcapa", "Speaker: WavLM-large ECAPA, the paper's"),
        Entry("whisper", f"{__name__}.whisper:Whisper", "Words: Whisper of any size, greedy"),
        Entry("distill-mos", f"{__name__}.distill_mos:DistillMos", "Quality: Distill-MOS"),
        Entry("utmos", f"{__name__}.utmos:Utmos", "Quality: UTMOS22 strong, the paper's"),
        Entry("wav2vec2", f"{__name__}.wav2vec2:Wav2Vec2", "Features for FSD: a layer of wav2vec 2.0"),
    ]
