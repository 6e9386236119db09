"""The synthesis stage: systems speak, and what they say is stored."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import torch

from unlearnbench.audio import Audio, wav_bytes
from unlearnbench.configured import AnyBackbone
from unlearnbench.contracts.backbone import Prompt
from unlearnbench.contracts.method import System
from unlearnbench.contracts.metric import GateDecision
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import synthesise
from unlearnbench.keys import code_key, key_of
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter
from unlearnbench.protocol import Item
from unlearnbench.seeds import derive_seed
from unlearnbench.store import Recording, Store


@dataclass(frozen=True)
class Failure:
    reason: str


type Output = Recording | Failure
type Job = tuple[str, Callable[[], Audio]]
"""A key, and how to make the audio if the store lacks it."""


@torch.no_grad()
def speak_all(jobs: Sequence[Job], store: Store, progress: Progress, description: str) -> list[Output]:
    """A failure is returned but not stored, since its cause, such as a lack of memory, may pass."""
    failures = {}
    missing = {key: speak for key, speak in jobs if key not in store}
    for key, speak in progress.track(list(missing.items()), description):
        try:
            audio = speak()
            defect = audio.defect()
        except Exception as error:
            defect = f"{type(error).__name__}: {error}"
        if defect:
            failures[key] = Failure(defect)
        else:
            store[key] = wav_bytes(audio)
    return [failures.get(key) or Recording.of(store.path(key)) for key, _ in jobs]


@dataclass(frozen=True)
class KeyedSystem:
    """A system that is loaded only if something it says is not yet stored."""

    name: str
    key: str
    load: Callable[[], System]
    is_oracle: bool = False


@dataclass(frozen=True)
class Synthesis:
    store: Store
    progress: Progress
    recordings: Mapping[str, Recording]
    prompter: Prompter
    prompter_key: str
    seed: int

    def speak(self, system: System, item: Item, is_oracle: bool = False) -> Audio:
        return system.speak(self._prompt(item, is_oracle), item.spoken.text, derive_seed(self.seed, item.id))

    def _prompt(self, item: Item, is_oracle: bool) -> Prompt:
        return replace(self.prompter(item.prompt), speaker=item.speaker if is_oracle else None)

    def unspoken(self, system: KeyedSystem, items: Sequence[Item]) -> dict[str, Item]:
        return {key: item for key, item in self._keyed(system, items).items() if key not in self.store}

    def _keyed(self, system: KeyedSystem, items: Sequence[Item]) -> dict[str, Item]:
        base = self._key(system)
        return {
            key_of(base, self.recordings[item.id].digest, item.spoken.text, self.seed, item.id): item
            for item in items
        }

    def outputs(self, system: KeyedSystem, items: Sequence[Item]) -> list[Output]:
        loaded = cache(system.load)
        if self.unspoken(system, items):
            loaded()  # here, so that a system that cannot load is an error and not a failure of each clip

        def speak(item: Item) -> Audio:
            return self.speak(loaded(), item, system.is_oracle)

        jobs = [(key, partial(speak, item)) for key, item in self._keyed(system, items).items()]
        return speak_all(jobs, self.store, self.progress, f"Speaking ({system.name})")

    def unprompted(self, backbone: AnyBackbone, items: Sequence[Item]) -> list[Output]:
        """The same texts with no prompt. Other seeds, since shared noise would make the voices alike."""
        base = key_of(code_key(__name__), backbone.record.key)
        requests = [(item.spoken.text, derive_seed(self.seed, item.id, "unprompted")) for item in items]
        jobs = [
            (key_of(base, *request), partial(synthesise, backbone.plugin, None, *request))
            for request in requests
        ]
        return speak_all(jobs, self.store, self.progress, "Speaking (no prompt)")

    @torch.no_grad()
    def gate_decisions(self, system: KeyedSystem, items: Sequence[Item]) -> list[GateDecision]:
        key = key_of("gate", self._key(system), [self.recordings[item.id].digest for item in items])
        if key not in self.store:
            loaded, fired = system.load(), []
            if loaded.has_gate:
                tracked = self.progress.track(items, f"Asking the gate ({system.name})")
                fired = [bool(loaded.gate(self._prompt(item, system.is_oracle))) for item in tracked]
            self.store[key] = json.dumps(fired)
        decisions = zip(items, json.loads(self.store[key]), strict=False)
        return [GateDecision(item.id, item.speaker, item.split, fired) for item, fired in decisions]

    def _key(self, system: KeyedSystem) -> str:
        return key_of(code_key(__name__), system.key, self.prompter_key)


def required(output: Output, what: str) -> Recording:
    if isinstance(output, Failure):
        raise UnlearnbenchError(f"Cannot make {what}: {output.reason}")
    return output
