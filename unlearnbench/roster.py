"""Whom a run's method forgets and retains, with their training clips: what a later opt-out builds on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from unlearnbench.contracts.metric import Vector
from unlearnbench.corpus import Utterance
from unlearnbench.protocol import Protocol
from unlearnbench.records import PluginRecord, Record

ROSTER_FILE = "roster.json"
# A voice is taken for a retain speaker's if it is nearer than this share of speakers are to anyone else.
_SAME_VOICE_QUANTILE = 0.9


class Clip(Record):
    id: str
    text: str
    path: Path
    """Absolute, or relative to the run's folder."""


class Speaker(Record):
    voice: list[float]
    clips: list[Clip]


class Roster(Record):
    judge: PluginRecord
    """Whose embeddings the voices are."""
    forget: dict[str, Speaker]
    retain: dict[str, Speaker]

    def retained_as(self, voice: Sequence[float]) -> str | None:
        """The retain speaker who has this voice, if any seems to."""
        names = [*self.retain, *self.forget]
        voices = np.array([speaker.voice for speaker in (*self.retain.values(), *self.forget.values())])
        nearest_others = np.sort(voices @ voices.T, axis=1)[:, -2]
        cosines = voices @ voice
        name = names[cosines.argmax()]
        is_same = cosines.max() > np.quantile(nearest_others, _SAME_VOICE_QUANTILE)
        return name if is_same and name in self.retain else None


def mean_voice(embeddings: Vector) -> list[float]:
    total = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).sum(axis=0)
    return (total / np.linalg.norm(total)).tolist()


def roster_of(protocol: Protocol, embeddings: Mapping[str, Vector], judge: PluginRecord) -> Roster:
    forget, retain = (
        {
            name: Speaker(
                voice=mean_voice(embeddings[name]),
                clips=[Clip(id=clip.id, text=clip.text, path=clip.path.absolute()) for clip in clips],
            )
            for name, clips in side.items()
        }
        for side in (protocol.forget, protocol.retain)
    )
    return Roster(judge=judge, forget=forget, retain=retain)


def training_speech(side: Mapping[str, Speaker], folder: Path) -> dict[str, list[Utterance]]:
    return {
        name: [Utterance(clip.id, name, clip.text, folder / clip.path) for clip in speaker.clips]
        for name, speaker in side.items()
    }
