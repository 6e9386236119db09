"""Where to search: the directions in which the decoder's activations differ between speakers."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from unlearnbench.contracts.backbone import Backbone, Conditioning
from unlearnbench.flow import sample


@torch.no_grad()
def mean_contributions(backbone: Backbone[Any], conditioning: Conditioning, seed: int) -> Tensor:
    """What each block adds to the residual stream (blocks, width), over the steps and generated frames."""
    blocks = backbone.blocks()
    totals: dict[int, Tensor] = {}

    def record(index: int, stream: Tensor, output: Tensor) -> None:
        added = (output - stream)[0]
        # A U-Net's inner blocks may run at a lower frame rate.
        skipped = conditioning.prompt_frames * len(added) // conditioning.frames
        totals[index] = totals.get(index, 0) + added[skipped:].mean(0)

    with ExitStack() as hooks:
        for index, block in enumerate(blocks.values()):
            hooks.enter_context(
                block.register_forward_hook(lambda _, args, out, i=index: record(i, args[0], out))
            )
        sample(backbone, conditioning, seed)
    return torch.stack([totals[index] for index in range(len(blocks))]) / (len(backbone.solver.times) - 1)


def principal_directions(contributions: Tensor, count: int) -> Tensor:
    """From (speakers, blocks, width) to (directions, blocks, width), each one standard deviation long."""
    centred = (contributions - contributions.mean(0)).flatten(1)
    _, spread, axes = torch.linalg.svd(centred.cpu(), full_matrices=False)
    count = min(count, len(centred) - 1)
    # An axis and its negative are equally valid; fixing the sign makes fits agree between machines.
    signs = axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()
    directions = axes * signs * spread[:, None] / (len(centred) - 1) ** 0.5
    return directions[:count].reshape(count, *contributions.shape[1:]).to(contributions.device)
