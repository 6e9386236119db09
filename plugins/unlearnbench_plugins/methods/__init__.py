"""The built-in methods."""

from unlearnbench.hooks import Entry, hookimpl

_TUNING = f"{__name__}.fine_tuning"


@hookimpl
def register_methods() -> list[Entry]:
    return [
        Entry("none", f"{__name__}.unmodified:Unmodified", "The unmodified backbone; part of every run"),
        Entry("guard", f"{__name__}.guard.method:Guard", "GUARD: a gate, and steering learned from rewards"),
        Entry("sgu", f"{_TUNING}.guided:Sgu", "SGU: fine-tune towards retain speakers' recordings"),
        Entry("tgu", f"{_TUNING}.guided:Tgu", "TGU: fine-tune towards the unprompted backbone"),
        Entry("negative-gradient", f"{_TUNING}.ascent:NegativeGradient", "Baseline: ascend the forget loss"),
        Entry("kl", f"{_TUNING}.ascent:Kl", "Baseline: diverge from the frozen backbone on forget speakers"),
        Entry("finetune", f"{_TUNING}.loop:FineTuning", "Baseline: fine-tune on retain speakers alone"),
        Entry("retrain", f"{__name__}.retrain:Retrain", "Baseline: train anew without the forget speakers"),
        Entry("prompt-swap", f"{__name__}.controls:PromptSwap", "Control: a gate, then a stranger's prompt"),
        Entry("noise", f"{__name__}.controls:Noise", "Control: a gate, then noise; always ruined"),
        Entry(
            "trus", f"{__name__}.trus:Trus", "TruS: project out each speaker's direction, with no training"
        ),
    ]
