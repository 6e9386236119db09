"""The gate: an MLP that tells forget speakers from others by the prompt's speaker embedding."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone
from unlearnbench.contracts.judge import SpeakerJudge, judge_input

_HIDDEN = 128
_BATCH = 256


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


def load_gate(tensors: Mapping[str, Tensor]) -> Gate:
    gate = Gate(tensors["0.weight"].shape[1])
    gate.load_state_dict(tensors)
    return gate.requires_grad_(False)


def train_gate(embeddings: Tensor, is_forget: Tensor, steps: int, seed: int) -> Gate:
    """Class-weighted binary cross-entropy on cached embeddings."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        gate = Gate(embeddings.shape[1])
        optimiser = torch.optim.AdamW(gate.parameters(), 2e-3, weight_decay=0.05)
        weight = (~is_forget).sum() / is_forget.sum()
        for _ in range(steps):
            rows = torch.randint(len(embeddings), (_BATCH,))
            # Noise stands in for prompts that the speaker judge was not trained on.
            logits = gate(embeddings[rows] + 0.8 * torch.randn(_BATCH, embeddings.shape[1])).squeeze(-1)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(
                logits, is_forget[rows].float(), pos_weight=weight
            ).backward()
            optimiser.step()
    return gate.requires_grad_(False)
