"""Embeddings and prototypes, as every speaker metric sees them."""

from collections.abc import Iterator, Mapping

import numpy as np

from unlearnbench.contracts.metric import Evidence, JudgedClip, Vector
from unlearnbench.errors import UnlearnbenchError

# Equal cosines can differ in their last bits, depending on where they sit in a matrix product.
_TIE = 1e-12


def direction(embedding: Vector | None) -> Vector | None:
    """The embedding at unit length, or None if it is missing, zero or not finite."""
    if embedding is None:
        return None
    vector = np.asarray(embedding, dtype=np.float64)
    length = np.linalg.norm(vector)
    return vector / length if 0 < length < np.inf else None


def voice_of(clip: JudgedClip, judge: str) -> Vector | None:
    """The clip's unit embedding, or None if the clip counts as failed."""
    return direction(clip.embeddings.get(judge)) if clip.failure is None else None


def count_rivals(score: float, rivals: Vector) -> tuple[int, int]:
    """How many of `rivals` beat `score`, and how many tie with it."""
    return int(np.sum(rivals - score > _TIE)), int(np.sum(np.abs(rivals - score) <= _TIE))


class Voices:
    """The enrolled speakers under one judge. A prototype is the normalised mean of unit embeddings."""

    def __init__(self, judge: str, enrolment: Mapping[str, Vector]) -> None:
        if len(enrolment) < 2:
            raise UnlearnbenchError(
                f"Judge {judge} needs at least 2 enrolled speakers, not {len(enrolment)}."
            )
        self.judge = judge
        self._rows = {speaker: row for row, speaker in enumerate(sorted(enrolment))}
        clips = {name: [self._enrol(name, clip) for clip in enrolment[name]] for name in self._rows}
        self._prototypes = np.stack([self._enrol(name, np.sum(clips[name], axis=0)) for name in clips])
        self._clips = np.concatenate(list(clips.values()))
        self._owners = np.repeat(np.arange(len(clips)), [len(own) for own in clips.values()])

    def __len__(self) -> int:
        return len(self._rows)

    def prototype(self, speaker: str) -> Vector:
        return self._prototypes[self._row(speaker)]

    def cosines_to_others(self, voice: Vector, speaker: str) -> Vector:
        """From `voice` to the prototype of everyone but `speaker`."""
        return np.delete(self._prototypes @ voice, self._row(speaker))

    def impostor_cosines(self, speaker: str) -> Vector:
        """From the speaker's prototype to each enrolment clip of everyone else."""
        return (self._clips @ self.prototype(speaker))[self._owners != self._row(speaker)]

    def _row(self, speaker: str) -> int:
        if speaker not in self._rows:
            raise UnlearnbenchError(f"Speaker {speaker} has no enrolment under judge {self.judge}.")
        return self._rows[speaker]

    def _enrol(self, speaker: str, embedding: Vector) -> Vector:
        if (unit := direction(embedding)) is None:
            raise UnlearnbenchError(f"Judge {self.judge} gave no usable enrolment for speaker {speaker}.")
        return unit


def enrolled_voices(evidence: Evidence) -> Iterator[Voices]:
    return (Voices(judge, enrolment) for judge, enrolment in evidence.enrolment.items())
