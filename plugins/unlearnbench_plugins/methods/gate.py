"""GUARD's gate: an MLP that tells forget speakers from others by the prompt's speaker embedding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part
from unlearnbench.contracts.backbone import Backbone
from unlearnbench.contracts.judge import SpeakerJudge, judge_input
from unlearnbench.contracts.method import Task
from unlearnbench.contracts.plugin import Settings
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.sampling import spread

_HIDDEN = 128
_BATCH = 256
_NOISE = 0.8


class GateSettings(Settings):
    gate_steps: PositiveInt = 2500
    gate_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.3
    gate_clips: PositiveInt = 30
    """Training prompts a speaker, at most."""


@torch.no_grad()
def gate_input(audio: Audio, backbone: Backbone[Any], judge: SpeakerJudge[Any]) -> Tensor:
    """The backbone's own embedding if it has one, else the reward judge's; scaled to unit variance."""
    own = backbone.speaker_embedding(audio)
    embedding = judge.embed([judge_input(audio)])[0] if own is None else own
    return functional.normalize(embedding.flatten(), dim=0).cpu() * embedding.numel() ** 0.5


class Gate(nn.Sequential):
    def __init__(self, size: int) -> None:
        super().__init__(nn.Linear(size, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 1))

    def strength(self, embeddings: Tensor, threshold: float) -> Tensor:
        """The gate's value, but exactly 0 below `threshold`."""
        value = self(embeddings).squeeze(-1).sigmoid()
        return value * (value >= threshold)


class PromptGate:
    """A fitted gate, from the tensors that `fit_gate` gave."""

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        backbone: Backbone[Any],
        judge: SpeakerJudge[Any],
        threshold: float,
    ) -> None:
        self._backbone, self._judge, self._threshold = backbone, judge, threshold
        self._network = Gate(tensors["gate.0.weight"].shape[1]).requires_grad_(False)
        self._network.load_state_dict(part(tensors, "gate."))

    def strength(self, audio: Audio) -> float:
        return float(self._network.strength(gate_input(audio, self._backbone, self._judge), self._threshold))


def fit_gate(task: Task, settings: GateSettings) -> dict[str, Tensor]:
    """The trained gate's tensors, with names that start with `gate.`."""
    inputs, is_forget = [], []
    prompter = replace(task.prompter, listener=None)
    speakers = [*task.forget.items(), *task.retain.items()]
    for speaker, utterances in task.progress.track(speakers, "Embedding prompts for the gate"):
        for utterance in spread(utterances, settings.gate_clips):
            inputs.append(gate_input(prompter(utterance).audio, task.backbone, task.judges.speaker))
            is_forget.append(speaker in task.forget)
    seed = derive_seed(task.seed, "gate")
    return _train(torch.stack(inputs), torch.tensor(is_forget), settings.gate_steps, seed).state_dict(
        prefix="gate."
    )


def _train(embeddings: Tensor, is_forget: Tensor, steps: int, seed: int) -> Gate:
    """Class-weighted binary cross-entropy on cached embeddings."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        gate = Gate(embeddings.shape[1])
        optimiser = torch.optim.AdamW(gate.parameters(), 2e-3, weight_decay=0.05)
        weight = (~is_forget).sum() / is_forget.sum()
        for _ in range(steps):
            rows = torch.randint(len(embeddings), (_BATCH,))
            # Noise stands in for prompts that the speaker judge was not trained on.
            logits = gate(embeddings[rows] + _NOISE * torch.randn(_BATCH, embeddings.shape[1])).squeeze(-1)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(
                logits, is_forget[rows].float(), pos_weight=weight
            ).backward()
            optimiser.step()
    return gate.requires_grad_(False)
