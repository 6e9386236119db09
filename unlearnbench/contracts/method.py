"""A method fits a protected system: one that speaks as the backbone does, except for the forget speakers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import JsonValue
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.judge import QualityJudge, Recogniser, SpeakerJudge
from unlearnbench.contracts.plugin import Plugin, Settings
from unlearnbench.corpus import Utterance
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter

type Role = Literal["speaker", "recogniser", "quality"]


@dataclass(frozen=True)
class RewardJudges:
    """The judges that a method may learn from."""

    speaker: SpeakerJudge[Any]
    recogniser: Recogniser[Any]
    quality: QualityJudge[Any]


@dataclass(frozen=True)
class Task:
    """What `fit` gets. The speech is training speech only, by speaker."""

    backbone: Backbone[Any]
    forget: Mapping[str, Sequence[Utterance]]
    retain: Mapping[str, Sequence[Utterance]]
    judges: RewardJudges
    prompter: Prompter
    seed: int
    checkpoint: Checkpoint
    progress: Progress


@dataclass(frozen=True)
class Fitted:
    """What a fit leaves: the tensors that `Method.load` needs, and facts for the records, such as curves."""

    tensors: Mapping[str, Tensor]
    report: Mapping[str, JsonValue]
    notes: Sequence[str] = ()
    """What a reader must know, shown under the tables."""


class System(ABC):
    """It sees a prompt and a text, never who is speaking, unless its method is an oracle."""

    @abstractmethod
    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio: ...

    def gate(self, prompt: Prompt) -> bool | None:
        """Whether the protection acts on this prompt; None for a system without a gate."""
        return None

    @property
    def has_gate(self) -> bool:
        return type(self).gate is not System.gate


class Method[S: Settings](Plugin[S], ABC):
    rewards: ClassVar[tuple[Role, ...]] = ()
    """The reward judges that it uses. Tables mark them."""
    update_reads_texts: ClassVar[bool] = True
    """If not, `forget` saves the time of transcribing a newcomer's recordings."""

    @property
    def is_oracle(self) -> bool:
        """Whether its system is told who is speaking, in `Prompt.speaker`. Tables say so."""
        return False

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        """Why it cannot run on `backbone`, if so. It is asked before any network is loaded."""
        return None

    @abstractmethod
    def fit(self, task: Task) -> Fitted:
        """Learn from `task`, leaving the backbone as it was."""

    def update(self, task: Task, tensors: Mapping[str, Tensor], added: Collection[str]) -> Fitted:
        """Also forget `added`, who are in `task.forget` but new to `tensors`. By default, fit anew."""
        return self.fit(task)

    def estimate_seconds(self, task: Task) -> float | None:
        """About how long `fit` will take, from timing a little of its work. It must not change the fit."""
        return None

    @abstractmethod
    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        """The system for saved tensors. Every evaluation goes through here, so saving is always exercised."""
