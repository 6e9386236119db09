"""Run a network on many clips, in bounded memory and without padding."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from unlearnbench.contracts.judge import JUDGE_RATE, map_unpadded

_SECONDS_PER_BATCH = 60


@torch.no_grad()
def map_clips(network: Callable[[Tensor], Tensor], clips: Sequence[Tensor], device: str) -> Tensor:
    def in_pieces(batch: Tensor) -> Tensor:
        size = max(1, _SECONDS_PER_BATCH * JUDGE_RATE // batch.shape[1])
        return torch.cat([network(piece) for piece in batch.float().split(size)])

    return map_unpadded(in_pieces, clips, device)
