"""The one flow sampler and the one flow loss, shared by every backbone."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Conditioning, Prompt

type Edit = Callable[[int, Tensor], Tensor]
"""Takes a block's index and its output (rows, frames, width), and returns the output to use."""


def cosine_times(steps: int) -> tuple[float, ...]:
    """The grid `1 - cos(pi u / 2)`, which spends more steps near the noise."""
    return tuple(1 - math.cos(math.pi * step / steps / 2) for step in range(steps + 1))


@contextmanager
def editing(backbone: Backbone[Any], edit: Edit, taps: Sequence[nn.Module] = ()) -> Iterator[None]:
    """Pass every decoder block's output through `edit`; or that of `taps`, one within each block."""
    with ExitStack() as hooks:
        for index, block in enumerate(taps or backbone.blocks().values()):
            hooks.enter_context(block.register_forward_hook(lambda _m, _i, out, i=index: edit(i, out)))
        yield


def sample(
    backbone: Backbone[Any],
    conditioning: Conditioning,
    seed: int,
    steering: Tensor | None = None,
    steer_unconditional: bool = True,
) -> Tensor:
    """Solve the flow from one draw of noise, and return states (rows, frames, channels).

    `steering` (rows, blocks, width) is added to each block's output at every step and frame; without it
    there is one row. With guidance the decoder sees the conditional rows, then the unconditional ones.
    """
    solver = backbone.solver
    rows = 1 if steering is None else len(steering)
    state = backbone.noise(conditioning, seed).expand(rows, -1, -1)
    keep = torch.arange(2 * rows, device=state.device) < rows
    with ExitStack() as stack:
        if steering is not None:
            offsets = torch.cat([steering, steering * steer_unconditional]).unsqueeze(2)
            stack.enter_context(
                editing(backbone, lambda block, output: output + offsets[: len(output), block])
            )
        for start, end in pairwise(solver.times):
            halves = 2 if solver.guidance and start < solver.guided_until else 1
            time = state.new_full((rows * halves,), start)
            velocity = backbone.velocity(state.repeat(halves, 1, 1), time, conditioning, keep[: len(time)])
            if halves == 2:
                velocity = (1 + solver.guidance) * velocity[:rows] - solver.guidance * velocity[rows:]
            state = state + (end - start) * velocity
    return state


def render(
    backbone: Backbone[Any],
    conditioning: Conditioning,
    seed: int,
    steering: Tensor | None = None,
    steer_unconditional: bool = True,
) -> Tensor:
    """Waveforms (rows, samples) on the backbone's device: `sample`, then the vocoder."""
    state = sample(backbone, conditioning, seed, steering, steer_unconditional)
    return backbone.vocode(state, conditioning, seed)


@torch.no_grad()
def synthesise(
    backbone: Backbone[Any],
    prompt: Prompt | None,
    text: str,
    seed: int,
    steering: Tensor | None = None,
    steer_unconditional: bool = True,
) -> Audio:
    """One clip from prompt and text; `steering` is (blocks, width)."""
    rows = None if steering is None else steering[None]
    waveform = render(backbone, backbone.condition(prompt, text, seed), seed, rows, steer_unconditional)[0]
    return Audio(waveform.float().cpu().numpy(), backbone.sample_rate)


def on_path(target: Tensor, noise: Tensor, time: Tensor) -> Tensor:
    return torch.lerp(noise, target, time[:, None, None])


def flow_loss(
    velocity: Callable[[Tensor, Tensor], Tensor], target: Tensor, noise: Tensor, time: Tensor
) -> Tensor:
    """Squared error (rows, frames) of `velocity(state, time)` on the straight path from noise to target."""
    return (velocity(on_path(target, noise, time), time) - (target - noise)).square().mean(dim=-1)
