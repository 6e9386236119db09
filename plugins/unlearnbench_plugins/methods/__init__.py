"""The built-in methods."""

from unlearnbench.hooks import Entry, hookimpl


@hookimpl
def register_methods() -> list[Entry]:
    return [
        Entry("none", f"{__name__}.unmodified:Unmodified", "The unmodified backbone; part of every run"),
        Entry("guard", f"{__name__}.guard.method:Guard", "GUARD: a gate, and steering learned from rewards"),
        Entry(
            "sgu", f"{__name__}.fine_tuning.guided:Sgu", "SGU: fine-tune towards retain speakers' recordings"
        ),
        Entry("tgu", f"{__name__}.fine_tuning.guided:Tgu", "TGU: fine-tune towards the unprompted backbone"),
        Entry(
            "trus", f"{__name__}.trus:Trus", "TruS: project out each speaker's direction, with no training"
        ),
    ]
