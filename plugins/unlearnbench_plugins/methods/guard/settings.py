"""GUARD's settings."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from unlearnbench.contracts.plugin import Precision
from unlearnbench_plugins.methods.gate import GateSettings

# What the paper states, and the plainest reading of what it leaves open.
_PAPER = {
    "search": "full",
    "sigma": 0.06,
    "learning_rate": 0.01,
    "mirrored": False,
    "balance": False,
    "anonymity_weight": 1.0,
    "wer_weight": 24.0,
    "quality_weight": 4.0,
    "text_words": None,
    "averaged_share": 0.0,
    "steer_unconditional": True,
}


class GuardSettings(GateSettings):
    preset: Literal["calibrated", "paper"] = "calibrated"
    """`paper` replaces the defaults below with the paper's; settings given by name still win."""

    search: Literal["speakers", "full"] = "speakers"
    """Along the directions in which speakers' activations differ, or over every steering number."""
    directions: PositiveInt = 24
    probed_speakers: Annotated[int, Field(ge=2)] = 160
    """How many speakers the directions are measured on, at most."""
    sigma: PositiveFloat = 0.7
    learning_rate: PositiveFloat = 0.2
    """With `search: speakers`, both are in standard deviations between speakers, times `scale`."""
    scale: PositiveFloat | None = None
    """By default it is calibrated on the backbone, or 1 with `search: full`."""
    updates: NonNegativeInt = 80
    candidates: Annotated[int, Field(ge=2, le=1024, multiple_of=2)] = 16
    mirrored: bool = True
    averaged_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The result is the mean over this last share of the updates."""
    steer_unconditional: bool = False
    text_words: PositiveInt | None = 6
    """Training texts are cut to this many words."""
    precision: Precision = "fp32"
    """Of the flow decoder during the search. The fitted system speaks in fp32."""

    aim: Literal["impostor", "lowest"] = "impostor"
    """Where the reward wants similarity: at the impostor level, or as low as it goes."""
    anonymity_weight: NonNegativeFloat = 1.0
    wer_weight: NonNegativeFloat = 1.0
    quality_weight: NonNegativeFloat = 0.6
    baseline_clips: PositiveInt = 24
    """The unmodified backbone's quality, U0, is the mean over this many."""
    balance: bool = True
    """Divide each reward term by its spread within a group, as measured over the first updates."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, values: Any) -> Any:
        return _PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values
