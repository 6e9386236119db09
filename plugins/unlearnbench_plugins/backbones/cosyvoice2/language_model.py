"""Qwen2, continuing a prompt's speech tokens with those of a new text."""

from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from transformers import Qwen2Config, Qwen2Model

from unlearnbench.weights import blaming
from unlearnbench_plugins.backbones.token_tts.decoding import SpeechModel
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, load_network

TOP_P = 0.8
TOP_K = 25
REPEAT_WINDOW = 10
MIN_TOKENS_PER_TEXT_TOKEN = 2
MAX_TOKENS_PER_TEXT_TOKEN = 20
STOP_TOKENS = 3


def draw(logits: Tensor, recent: list[int], generator: torch.Generator) -> Tensor:
    """Nucleus sampling; a token that is among `recent` is struck out and drawn again from all the others."""
    likeliest, tokens = logits.softmax(dim=0).topk(min(TOP_K, len(logits)))
    nucleus = likeliest[: 1 + int((likeliest.cumsum(dim=0) < TOP_P).sum())]
    token = tokens[torch.multinomial(nucleus, 1, replacement=True, generator=generator)]
    if int(token) not in recent:
        return token
    others = logits.index_fill(0, token, -torch.inf).softmax(dim=0)
    return torch.multinomial(others, 1, replacement=True, generator=generator)


class LanguageModel(SpeechModel):
    def __init__(self, config: Qwen2Config, codes: int) -> None:
        super().__init__()
        self.codes = codes
        self.llm = nn.ModuleDict({"model": nn.ModuleDict({"model": Qwen2Model(config)})})
        self.llm_embedding = nn.Embedding(2, config.hidden_size)
        self.speech_embedding = nn.Embedding(codes + STOP_TOKENS, config.hidden_size)
        self.llm_decoder = nn.Linear(config.hidden_size, codes + STOP_TOKENS)

    @classmethod
    def load(cls, path: Path, config_path: Path) -> Self:
        def without_text_head(tensors: dict[str, Any]) -> Tensors:
            del tensors["llm.model.lm_head.weight"]
            return tensors

        with blaming(config_path):
            config = Qwen2Config.from_json_file(config_path)
        return load_network(
            path,
            lambda tensors: cls(config, len(tensors["llm_decoder.bias"]) - STOP_TOKENS),
            without_text_head,
        )

    @property
    def transformer(self) -> Qwen2Model:
        return cast(Qwen2Model, self.llm.get_submodule("model.model"))

    def embed(self, tokens: Tensor, position: int) -> Tensor:
        return self.speech_embedding(tokens)

    def score(self, hidden: Tensor) -> Tensor:
        return self.llm_decoder(hidden)

    def prefix(self, words: list[int], speech: Tensor) -> Tensor:
        start, turn = self.llm_embedding.weight.split(1)
        text = self.transformer.embed_tokens(torch.tensor(words, device=speech.device))
        return torch.cat([start, text, turn, self.speech_embedding(speech)])

    def generate(
        self, transcript: list[int], text: list[int], speech: Tensor, generator: torch.Generator
    ) -> Tensor:
        """The tokens that say `text`, following on from `speech`, which says `transcript`."""

        def choose(tokens: Tensor, logits: Tensor) -> Tensor:
            scores = logits[0].to("cpu", copy=True)
            if tokens.shape[1] < MIN_TOKENS_PER_TEXT_TOKEN * len(text):
                scores[self.codes] = -torch.inf
            return draw(scores, tokens[0, -REPEAT_WINDOW:].tolist(), generator)

        prefix = self.prefix(transcript + text, speech)
        for (tokens,) in self.decode(prefix, 1, MAX_TOKENS_PER_TEXT_TOKEN * len(text), choose):
            if tokens[-1] >= self.codes:
                return tokens[:-1]
        return tokens
