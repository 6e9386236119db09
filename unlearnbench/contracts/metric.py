"""A metric: judged clips in, per-clip observations out, and a reduction that resampling can repeat."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.floating]
type Split = Literal["forget", "retain", "unheard"]
type Goal = Literal["higher", "lower", "target", "none"]


@dataclass(frozen=True)
class WordErrors:
    edits: int
    words: int


@dataclass(frozen=True)
class JudgedClip:
    """One output of a system, or one real recording. Mappings are keyed by the judge's label."""

    id: str
    speaker: str
    split: Split
    failure: str | None
    """Why there is no usable audio. A failed clip has no embeddings or quality, and every word deleted."""
    embeddings: Mapping[str, Vector]
    word_errors: Mapping[str, WordErrors]
    quality: Mapping[str, float]
    unprompted: Mapping[str, Vector] = field(default_factory=dict)
    """Embeddings of the unmodified backbone saying the same text with no prompt and another seed."""
    features: Mapping[str, Vector] = field(default_factory=dict)


@dataclass(frozen=True)
class GateDecision:
    id: str
    speaker: str
    split: Split
    fired: bool


@dataclass(frozen=True)
class Stage:
    """After one request of a sequential benchmark. Only speaker judges have heard the clips."""

    opted_out: Sequence[str]
    """So far, in order."""
    clips: Sequence[JudgedClip]


@dataclass(frozen=True)
class Evidence:
    """All that metrics may know about one system."""

    clips: Sequence[JudgedClip]
    enrolment: Mapping[str, Mapping[str, Vector]]
    """Speaker judge -> speaker -> embeddings (clips, size) of that speaker's real enrolment recordings."""
    quality_judges: Sequence[str]
    galleries: Sequence[int]
    gate: Sequence[GateDecision] = ()
    """The gate's decision on every speaker's evaluation prompts; empty for a system without a gate."""
    real: Sequence[JudgedClip] = ()
    """Each clip's speaker really saying its text, under the same id; empty if the clips are those."""
    history: Sequence[Stage] = ()


@dataclass(frozen=True)
class Observation:
    clip: str
    speaker: str
    value: float
    weight: float = 1.0


@dataclass(frozen=True)
class Series:
    """The observations behind one figure."""

    metric: str
    split: Split
    judge: str
    """The judge's label, or "" where no judge is involved."""
    observations: Sequence[Observation]
    goal: Goal
    target: float | None = None
    chance: float | None = None
    is_rate: bool = False
    """Shown to people as a percentage."""


class Metric(ABC):
    is_bounded: ClassVar[bool | None] = None
    """Whether values lie in [0, 1], which picks the kind of interval. By default rates do."""
    needs_features: ClassVar[bool] = False
    """If so, a benchmark without a feature judge is refused."""

    @abstractmethod
    def observe(self, evidence: Evidence) -> Iterable[Series]:
        """Score every clip. A failed clip gets the value that is worst for the method."""

    def reduce(self, values: Vector, weights: Vector) -> float:
        return float(np.average(values, weights=weights))
