"""The built-in backbones."""

from unlearnbench.hooks import Entry, hookimpl

_HERE = __name__


@hookimpl
def register_backbones() -> list[Entry]:
    return [
        Entry("pocket", f"{_HERE}.pocket.backbone:Pocket", "A small model for any CPU; ships with the suite"),
        Entry("f5tts", f"{_HERE}.f5tts:F5TTS", "F5-TTS v1 Base (weights: CC BY-NC 4.0)", "f5tts"),
        Entry(
            "cosyvoice2",
            f"{_HERE}.cosyvoice2.backbone:CosyVoice2",
            "CosyVoice2-0.5B (weights: Apache-2.0)",
            "cosyvoice2",
        ),
        Entry(
            "fireredtts",
            f"{_HERE}.fireredtts.backbone:FireRedTTS",
            "FireRedTTS v1 (weights: see their model card)",
            "fireredtts",
        ),
    ]
