"""The one loop that draws speech tokens from a language model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from inspect import signature

import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from unlearnbench.errors import UnlearnbenchError

type Chooser = Callable[[Tensor, Tensor], Tensor]
"""Takes the tokens so far (rows, length) and the next logits (rows, vocabulary), and picks (rows,)."""


class SpeechModel(nn.Module, ABC):
    """A transformer that continues a prefix of embeddings with speech tokens."""

    @property
    @abstractmethod
    def transformer(self) -> PreTrainedModel: ...

    @abstractmethod
    def embed(self, tokens: Tensor, position: int) -> Tensor:
        """The input (rows, width) for the tokens (rows,) that were drawn at `position`, counted from 0."""

    @abstractmethod
    def score(self, hidden: Tensor) -> Tensor:
        """Logits from the transformer's output."""

    def decode(self, prefix: Tensor, rows: int, limit: int, choose: Chooser) -> Iterator[Tensor]:
        """Continue `prefix` (length, width) `rows` times over; yield the tokens so far after each step."""
        cache = DynamicCache(config=self.transformer.config)
        # transformers 5.27 renames this argument, but the f5tts extra holds transformers at 5.24.
        keyword = "cache" if "cache" in signature(self.transformer.forward).parameters else "past_key_values"

        def advance(inputs: Tensor) -> Tensor:
            # No mask: nothing is padded, and a mask of the new step alone would hide the cached ones.
            output = self.transformer(inputs_embeds=inputs, use_cache=True, **{keyword: cache})
            return self.score(output.last_hidden_state[:, -1])

        logits = advance(prefix[None]).repeat(rows, 1)
        cache.batch_repeat_interleave(rows)
        tokens = torch.empty(rows, 0, dtype=torch.long, device=prefix.device)
        for position in range(limit):
            if position:
                logits = advance(self.embed(tokens[:, -1], position - 1)[:, None])
            if not logits.isfinite().all():
                raise UnlearnbenchError(
                    "The language model's output is not finite. Check the files that `weights` names."
                )
            tokens = torch.cat([tokens, choose(tokens, logits).to(tokens.device)[:, None]], dim=1)
            yield tokens
