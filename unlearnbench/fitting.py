"""The fit stage: run a method once for each distinct task, and keep what it learned."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from unlearnbench.checkpoint import Checkpoint, read_saved
from unlearnbench.configured import AnyBackbone, AnyJudge, AnyMethod, reward_judges
from unlearnbench.contracts.method import Role, System, Task
from unlearnbench.keys import code_key, file_digest, key_of
from unlearnbench.protocol import Protocol
from unlearnbench.synthesis import KeyedSystem, Synthesis
from unlearnbench.update_cost import measure_update


@dataclass(frozen=True)
class Fit:
    system: KeyedSystem
    file: Path
    report: dict[str, JsonValue]
    seconds: float


def load_system(
    method: AnyMethod, backbone: AnyBackbone, rewards: Mapping[Role, AnyJudge], file: Path
) -> System:
    return method.plugin.load(read_saved(file, method.plugin.device), backbone.plugin, reward_judges(rewards))


class Fitting:
    """One method on one task."""

    def __init__(
        self,
        method: AnyMethod,
        backbone: AnyBackbone,
        rewards: Mapping[Role, AnyJudge],
        protocol: Protocol,
        synthesis: Synthesis,
    ) -> None:
        self._method, self._store = method, synthesis.store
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
        task_key = key_of(self._parts_key, speech, synthesis.prompter_key, synthesis.seed)
        self._tensors_key, self._report_key = key_of(task_key, "tensors"), key_of(task_key, "report")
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

    def update_cost(self) -> dict[str, float]:
        """What it takes to forget one more speaker; measured once."""
        key = key_of(self._tensors_key, code_key(measure_update.__module__))
        if key not in self._store:
            tensors = read_saved(self.result().file, self._method.plugin.device)
            self._store[key] = json.dumps(measure_update(self._method.plugin, self.task, tensors))
        return dict(json.loads(self._store[key]))

    def result(self) -> Fit:
        file = self._store.path(self._tensors_key)
        if not self.is_stored:
            started = time.monotonic()
            fitted = self._method.plugin.fit(self.task)
            Checkpoint(file).save(fitted.tensors)
            self._store[self._report_key] = json.dumps([dict(fitted.report), time.monotonic() - started])
            self.task.checkpoint.path.unlink(missing_ok=True)
        # Keyed by what was learned rather than by the task, so `none` is shared between tasks.
        key = key_of(self._parts_key, file_digest(file))
        system = KeyedSystem(self._method.name, key, partial(self._load, file), self._method.plugin.is_oracle)
        return Fit(system, file, *json.loads(self._store[self._report_key]))
