"""The fit stage: run a method once for each distinct task, and keep what it learned."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from unlearnbench.checkpoint import Checkpoint, read_saved
from unlearnbench.configured import AnyBackbone, AnyJudge, AnyMethod, reward_judges
from unlearnbench.contracts.method import Fitted, Role, System, Task
from unlearnbench.keys import code_key, file_digest, key_of
from unlearnbench.protocol import Protocol
from unlearnbench.synthesis import KeyedSystem, Synthesis
from unlearnbench.update_cost import measured_update


@dataclass(frozen=True)
class Fit:
    system: KeyedSystem
    file: Path
    report: dict[str, JsonValue]
    notes: Sequence[str]
    seconds: float
    update_cost: dict[str, float]
    """Empty for a first fit."""


def load_system(
    method: AnyMethod, backbone: AnyBackbone, rewards: Mapping[Role, AnyJudge], file: Path
) -> System:
    return method.plugin.load(read_saved(file, method.plugin.device), backbone.plugin, reward_judges(rewards))


class Fitting:
    """One method on one task: a first fit, or an update of an `earlier` one that had fewer to forget."""

    def __init__(
        self,
        method: AnyMethod,
        backbone: AnyBackbone,
        rewards: Mapping[Role, AnyJudge],
        protocol: Protocol,
        synthesis: Synthesis,
        earlier: Fitting | None = None,
    ) -> None:
        self._method, self._store, self._earlier = method, synthesis.store, earlier
        self._load = partial(load_system, method, backbone, rewards)
        judges = [rewards[role].record.key for role in method.plugin.rewards]
        self._parts_key = key_of(method.record.key, backbone.record.key, judges)
        speech = [
            {
                speaker: [(c.id, c.text, synthesis.recordings[c.id].digest) for c in clips]
                for speaker, clips in side.items()
            }
            for side in (protocol.forget, protocol.retain)
        ]
        history = earlier and [earlier._tensors_key, code_key(measured_update.__module__)]
        task_key = key_of(self._parts_key, speech, synthesis.prompter_key, synthesis.seed, history)
        self._tensors_key: str = key_of(task_key, "tensors")
        self._report_key = key_of(task_key, "report")
        self.task = Task(
            backbone=backbone.plugin,
            forget=protocol.forget,
            retain=protocol.retain,
            judges=reward_judges(rewards),
            prompter=synthesis.prompter,
            seed=synthesis.seed,
            checkpoint=Checkpoint(self._store.path(key_of(task_key, "checkpoint"))),
            progress=synthesis.progress,
        )

    @property
    def is_stored(self) -> bool:
        return self._tensors_key in self._store and self._report_key in self._store

    def result(self) -> Fit:
        file = self._store.path(self._tensors_key)
        if not self.is_stored:
            started = time.monotonic()
            fitted, cost = (
                self._update(self._earlier) if self._earlier else (self._method.plugin.fit(self.task), {})
            )
            Checkpoint(file).save(fitted.tensors)
            facts = [dict(fitted.report), list(fitted.notes), time.monotonic() - started, cost]
            self._store[self._report_key] = json.dumps(facts)
            self.task.checkpoint.path.unlink(missing_ok=True)
        # Keyed by what was learned rather than by the task, so `none` is shared between tasks.
        key = key_of(self._parts_key, file_digest(file))
        system = KeyedSystem(self._method.name, key, partial(self._load, file), self._method.plugin.is_oracle)
        return Fit(system, file, *json.loads(self._store[self._report_key]))

    def _update(self, earlier: Fitting) -> tuple[Fitted, dict[str, float]]:
        tensors = read_saved(earlier.result().file, self._method.plugin.device)
        added = [speaker for speaker in self.task.forget if speaker not in earlier.task.forget]
        self.task.checkpoint.path.unlink(missing_ok=True)  # resumed, it would seem cheaper than it is
        return measured_update(self._method.plugin, self.task, tensors, added)
