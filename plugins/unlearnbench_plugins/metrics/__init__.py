"""The built-in metrics."""

from unlearnbench.hooks import Entry, hookimpl


@hookimpl
def register_metrics() -> list[Entry]:
    return [
        Entry("sim", f"{__name__}.similarity:Similarity", "Speaker similarity, and the impostor level"),
        Entry("wer", f"{__name__}.wer:WordErrorRate", "Word error rate"),
        Entry("mos", f"{__name__}.mos:MeanOpinionScore", "Predicted naturalness, 1 to 5"),
        Entry("spk-zrf", f"{__name__}.spk_zrf:SpeakerZrf", "Likeness to speech made with no prompt"),
        Entry("identification", f"{__name__}.identification:Identification", "Top-1 among N speakers (id@N)"),
        Entry("impostor-auroc", f"{__name__}.auroc:ImpostorAuroc", "Outputs against real strangers"),
        Entry("gate", f"{__name__}.gate:GateErrors", "A gate's misses and false alarms"),
        Entry("nearest-forget-sim", f"{__name__}.nearest:NearestForget", "Similarity to any forget speaker"),
        Entry("fsd", f"{__name__}.fsd:FrechetSpeechDistance", "Fréchet distance to real speech"),
        Entry("sequence", f"{__name__}.sequence:SimilarityOverTime", "Similarity after each opt-out"),
    ]
