"""GPT-2, writing speech codes for a text in the manner of a speaker vector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import LongTensor, Tensor, nn
from transformers import (
    GPT2Config,
    GPT2Model,
    LogitsProcessorList,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from unlearnbench_plugins.backbones.token_tts.decoding import SpeechModel
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, count, load_network
from unlearnbench_plugins.backbones.token_tts.unet import Named

HEADS = 16
TEXT_TOKENS, START_TEXT, STOP_TEXT, TEXT_POSITIONS = 57_341, 57_187, 57_184, 404
START, STOP, POSITIONS = 16_384, 16_385, 633
MAX_CODES = 627
CODES_PER_SECOND = 25
CANDIDATES = 7
FILLER = 1
"""Upstream lets this code stand for the prefix, so the repetition penalty hits it from the start."""

_SHAPING = LogitsProcessorList(
    [
        RepetitionPenaltyLogitsProcessor(2.0),
        TemperatureLogitsWarper(0.75),
        TopKLogitsWarper(30),
        TopPLogitsWarper(0.85),
    ]
)


@dataclass(frozen=True)
class GPTSize:
    width: int
    layers: int
    speaker: int
    speaker_hidden: int

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        hidden, speaker = tensors["reference_embedding.0.weight"].shape
        return cls(len(tensors["final_norm.weight"]), count(tensors, "gpt.h"), speaker, hidden)


class NoPositions(nn.Module):
    def forward(self, positions: Tensor) -> Tensor:
        return torch.zeros((), device=positions.device)


class LanguageModel(SpeechModel):
    def __init__(self, size: GPTSize) -> None:
        super().__init__()
        self.size, width = size, size.width
        self.gpt = GPT2Model(GPT2Config(n_embd=width, n_layer=size.layers, n_head=HEADS))
        # Text and speech each have embeddings and positions of their own.
        del self.gpt.wte
        self.gpt.add_module("wpe", NoPositions())
        self.text_embedding = nn.Embedding(TEXT_TOKENS, width)
        self.text_pos_embedding = Named(emb=nn.Embedding(TEXT_POSITIONS, width))
        self.mel_embedding = nn.Embedding(STOP + 1, width)
        self.mel_pos_embedding = Named(emb=nn.Embedding(POSITIONS, width))
        self.reference_embedding = nn.Sequential(
            nn.Linear(size.speaker, size.speaker_hidden), nn.Tanh(), nn.Linear(size.speaker_hidden, width)
        )
        self.final_norm = nn.LayerNorm(width)
        self.mel_head = nn.Linear(width, STOP + 1)

    @classmethod
    def load(cls, path: Path) -> Self:
        def without_text_head(checkpoint: dict[str, Any]) -> Tensors:
            tensors = dict(checkpoint["model"])
            del tensors["text_head.weight"], tensors["text_head.bias"]
            return tensors

        return load_network(path, lambda tensors: cls(GPTSize.of(tensors)), without_text_head)

    @property
    def transformer(self) -> GPT2Model:
        return self.gpt

    def embed(self, tokens: Tensor, position: int) -> Tensor:
        # The start code has position 0.
        return self.mel_embedding(tokens) + self.mel_pos_embedding(torch.full_like(tokens, position + 1))

    def score(self, hidden: Tensor) -> Tensor:
        return self.mel_head(self.final_norm(hidden))

    def prefix(self, words: list[int], speaker: Tensor) -> Tensor:
        tokens = torch.tensor([START_TEXT, *words, STOP_TEXT], device=speaker.device)
        text = self.text_embedding(tokens) + self.text_pos_embedding(torch.arange(len(tokens)).to(tokens))
        return torch.cat(
            [self.reference_embedding(speaker[None]), text, self.embed(tokens.new_tensor([START]), -1)]
        )

    def generate(self, words: list[int], speaker: Tensor, generator: torch.Generator) -> Tensor | None:
        """The second shortest of several samples, or nothing if fewer than two of them end.

        The shortest may skip words, and long ones may ramble. Decoding ends as soon as two have stopped.
        """

        def choose(codes: Tensor, logits: Tensor) -> Tensor:
            seen = cast(LongTensor, nn.functional.pad(codes, (1, 0), value=FILLER))
            # The codebooks have no entry for the start code.
            logits[:, START] = -torch.inf
            chances = _SHAPING(seen, cast(torch.FloatTensor, logits)).softmax(dim=1)
            return torch.multinomial(chances.cpu(), 1, generator=generator)[:, 0]

        stopped: list[int] = []
        for codes in self.decode(self.prefix(words, speaker), CANDIDATES, MAX_CODES, choose):
            stopped += [
                row for row, code in enumerate(codes[:, -1].tolist()) if code == STOP and row not in stopped
            ]
            if len(stopped) >= 2:
                return codes[stopped[1], :-1]
        return None
