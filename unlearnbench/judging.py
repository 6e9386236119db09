"""The judging stage. A verdict is stored by the audio's content, so equal audio is judged once."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

import numpy as np
import torch

from unlearnbench.audio import Audio, read_audio
from unlearnbench.configured import AnyJudge, role_of
from unlearnbench.contracts.judge import (
    FeatureJudge,
    Judge,
    QualityJudge,
    Recogniser,
    SpeakerJudge,
    judge_input,
)
from unlearnbench.contracts.metric import JudgedClip, Vector
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.keys import code_key, key_of
from unlearnbench.progress import Progress
from unlearnbench.protocol import Item
from unlearnbench.store import Recording, Store
from unlearnbench.synthesis import Failure, Output
from unlearnbench.words import word_errors

_CLIPS_A_CALL = 32


@torch.no_grad()
def verdicts_of(judge: Judge[Any], audio: Iterable[Audio]) -> list[Any]:
    clips = [judge_input(clip) for clip in audio]
    if isinstance(judge, Recogniser):
        return judge.transcribe(clips)
    if isinstance(judge, FeatureJudge):
        numbers = judge.describe(clips)
    else:
        assert isinstance(judge, SpeakerJudge | QualityJudge)
        numbers = judge.embed(clips) if isinstance(judge, SpeakerJudge) else judge.score(clips)
    if not numbers.isfinite().all():
        raise UnlearnbenchError(
            f"The judge {judge.label} gave a result that is not finite. Check its weights."
        )
    return numbers.tolist()


@dataclass(frozen=True)
class Judged:
    """What one system said to each item, and what the judges made of it."""

    outputs: Sequence[Output]
    clips: Sequence[JudgedClip]
    transcripts: Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Panel:
    judges: Mapping[str, AnyJudge]
    """By label."""
    store: Store
    progress: Progress

    def labels(self, role: str) -> list[str]:
        return [label for label, judge in self.judges.items() if role_of(judge) == role]

    def embeddings(
        self, outputs: Sequence[Output], subject: str, role: str = "speaker"
    ) -> list[dict[str, Vector]]:
        verdicts = self._ask(role, outputs, subject)
        return [{label: np.array(vector) for label, vector in verdict.items()} for verdict in verdicts]

    def voices(self, items: Sequence[Item], outputs: Sequence[Output], subject: str) -> list[JudgedClip]:
        """The clips as the speaker judges alone hear them."""
        failures = [output.reason if isinstance(output, Failure) else None for output in outputs]
        heard = zip(items, failures, self.embeddings(outputs, subject), strict=True)
        return [
            JudgedClip(item.id, item.speaker, item.split, failure, own, {}, {})
            for item, failure, own in heard
        ]

    def judge(
        self,
        items: Sequence[Item],
        outputs: Sequence[Output],
        unprompted: Sequence[Mapping[str, Vector]],
        subject: str,
    ) -> Judged:
        voices, features = self.voices(items, outputs, subject), self.embeddings(outputs, subject, "features")
        transcripts, quality = (self._ask(role, outputs, subject) for role in ("recogniser", "quality"))
        clips = [
            replace(
                voices[index],
                word_errors={
                    label: word_errors(item.spoken.text, transcripts[index].get(label, ""))
                    for label in self.labels("recogniser")
                },
                quality=quality[index],
                unprompted=unprompted[index],
                features=features[index],
            )
            for index, item in enumerate(items)
        ]
        return Judged(outputs, clips, transcripts)

    def _ask(self, role: str, outputs: Sequence[Output], subject: str) -> list[dict[str, Any]]:
        """For each output, the verdicts of the judges in `role`; none for a failure."""
        verdicts: list[dict[str, Any]] = [{} for _ in outputs]
        for label in self.labels(role):
            judge = self.judges[label]
            base = key_of(code_key(read_audio.__module__), judge.record.key)
            heard = [
                (key_of(base, output.digest), output, verdict)
                for output, verdict in zip(outputs, verdicts, strict=True)
                if isinstance(output, Recording)
            ]
            missing = {key: output.path for key, output, _ in heard if key not in self.store}
            for keys in self.progress.track(
                list(batched(missing, _CLIPS_A_CALL, strict=False)), f"{label} ({subject})"
            ):
                fresh = verdicts_of(judge.plugin, (read_audio(missing[key]) for key in keys))
                for key, result in zip(keys, fresh, strict=True):
                    self.store[key] = json.dumps(result)
            for key, _, verdict in heard:
                verdict[label] = json.loads(self.store[key])
        return verdicts
