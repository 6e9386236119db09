"""The fit stage: run a method once for each distinct task, and keep what it learned."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from unlearnbench.checkpoint import Checkpoint, read_saved
from unlearnbench.configured import AnyBackbone, AnyJudge, AnyMethod, reward_judges
from unlearnbench.contracts.method import Role, System, Task
from unlearnbench.keys import file_digest, key_of
from unlearnbench.protocol import Protocol
from unlearnbench.synthesis import KeyedSystem, Synthesis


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


def fit(
    method: AnyMethod,
    backbone: AnyBackbone,
    rewards: Mapping[Role, AnyJudge],
    protocol: Protocol,
    synthesis: Synthesis,
) -> Fit:
    store = synthesis.store
    parts = key_of(
        method.record.key, backbone.record.key, [rewards[role].record.key for role in method.plugin.rewards]
    )
    speech = [
        {
            speaker: [(c.id, c.text, synthesis.recordings[c.id].digest) for c in clips]
            for speaker, clips in side.items()
        }
        for side in (protocol.forget, protocol.retain)
    ]
    task_key = key_of(parts, speech, synthesis.prompter_key, synthesis.seed)
    tensors_key, report_key = key_of(task_key, "tensors"), key_of(task_key, "report")
    file = store.path(tensors_key)
    if tensors_key not in store or report_key not in store:
        checkpoint, started = Checkpoint(store.path(key_of(task_key, "checkpoint"))), time.monotonic()
        task = Task(
            backbone=backbone.plugin,
            forget=protocol.forget,
            retain=protocol.retain,
            judges=reward_judges(rewards),
            prompter=synthesis.prompter,
            seed=synthesis.seed,
            checkpoint=checkpoint,
            progress=synthesis.progress,
        )
        fitted = method.plugin.fit(task)
        Checkpoint(file).save(fitted.tensors)
        store[report_key] = json.dumps([dict(fitted.report), time.monotonic() - started])
        checkpoint.path.unlink(missing_ok=True)
    # Keyed by what was learned rather than by the task, so `none` is shared between tasks.
    system = KeyedSystem(
        method.name, key_of(parts, file_digest(file)), lambda: load_system(method, backbone, rewards, file)
    )
    return Fit(system, file, *json.loads(store[report_key]))
