"""Seeded test signals, and a way to see inside a network while it runs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from unlearnbench.contracts.judge import JUDGE_RATE


def hum(seconds: float, seed: int = 0) -> Tensor:
    """A gliding buzz in noise that swells like syllables. Its offset shows a missing normalisation."""
    generator = torch.Generator().manual_seed(seed)
    time = torch.arange(round(seconds * JUDGE_RATE), dtype=torch.float64) / JUDGE_RATE
    phase = 2 * torch.pi * (100 + 37 * (seed % 5)) * (time + 0.05 * time**2)
    buzz = sum(torch.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    noise = torch.randn(len(time), generator=generator)
    return (0.1 * buzz * torch.sin(7 * time + seed) ** 2 + 0.02 * noise + 0.01).float()


@contextmanager
def outputs_of(network: nn.Module, names: Iterable[str]) -> Iterator[dict[str, Tensor]]:
    """The first output of each named submodule, from its latest call."""
    outputs: dict[str, Tensor] = {}
    with ExitStack() as hooks:
        for name in names:

            def keep(module: nn.Module, inputs: object, output: Tensor, name: str = name) -> None:
                outputs[name] = (output if isinstance(output, Tensor) else output[0]).clone()

            hooks.enter_context(network.get_submodule(name).register_forward_hook(keep))
        yield outputs
