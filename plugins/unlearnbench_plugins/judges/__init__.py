"""The built-in judges."""

from unlearnbench.hooks import Entry, hookimpl


@hookimpl
def register_judges() -> list[Entry]:
    return [
        Entry("ecapa", "unlearnbench_plugins.judges.ecapa:Ecapa", "Speaker: SpeechBrain's ECAPA-TDNN"),
        Entry("whisper", "unlearnbench_plugins.judges.whisper:Whisper", "Words: Whisper of any size, greedy"),
    ]
