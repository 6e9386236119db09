"""What backbones, methods and judges have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

type Share = Annotated[float, Field(ge=0, le=1)]
type Precision = Literal["fp32", "bf16", "auto"]
"""For a setting named `precision`. `auto` is bf16 where the hardware has it; a run records which it was."""


class Settings(BaseModel):
    """Typed, frozen settings. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Plugin[S: Settings]:
    """Construction is cheap: load networks on first use, so that a cached run loads none."""

    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: S, device: str = "cpu") -> None:
        self.settings = settings
        self.device = device

    def weight_files(self) -> Sequence[Path]:
        """Every file that results depend on, downloaded if need be. Their content goes into cache keys."""
        return ()
