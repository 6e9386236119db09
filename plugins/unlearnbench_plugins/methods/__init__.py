"""The built-in methods."""

from unlearnbench.hooks import Entry, hookimpl


@hookimpl
def register_methods() -> list[Entry]:
    return [
        Entry("none", f"{__name__}.unmodified:Unmodified", "The unmodified backbone; part of every run"),
        Entry("guard", f"{__name__}.guard.method:Guard", "GUARD: a gate, and steering learned from rewards"),
    ]
