"""The settings of the fine-tuning methods."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from unlearnbench.contracts.plugin import Precision, Settings, Share


class LoopSettings(Settings):
    steps: PositiveInt = 12_000
    batch: PositiveInt = 8
    """Examples a step. They pass through the decoder one at a time."""
    learning_rate: PositiveFloat = 1e-4
    warm_up_share: Share = 0.05
    pool: PositiveInt | None = None
    """Make only this many examples on each side, and keep them in memory. By default each is new."""
    update: Literal["anew", "continued"] = "anew"
    """For one more opt-out: fit for everyone again, or go on from the tuned weights for the newcomer."""
    precision: Precision = "fp32"

    def mixture(self) -> tuple[float, float]:
        """The chance of a forget example, and a retain example's weight."""
        return 0.0, 1.0


class FineTuningSettings(LoopSettings):
    retain_weight: Share = 0.2
    """The papers' lambda. A forget example weighs the rest."""
    forget_share: Share = 0.2

    def mixture(self) -> tuple[float, float]:
        return self.forget_share, self.retain_weight


class AscentSettings(FineTuningSettings):
    ceiling: PositiveFloat = 0.5
    """Ascent has no end, so it stops on an example whose loss has grown by this share of the frozen one's."""
