"""A training loop that runs for a given time, resumes from a checkpoint, and averages the weights."""

import argparse
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic

import safetensors.torch
import torch
from torch import Tensor, nn

from unlearnbench.devices import choose_device
from unlearnbench.files import write_atomically

_CHECKPOINT_SECONDS = 45


def recipe_parser(description: str | None, minutes: float, batch: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpus", type=Path, required=True, help="a LibriSpeech folder")
    parser.add_argument("--out", type=Path, required=True, help="the folder for weights and checkpoints")
    parser.add_argument("--minutes", type=float, default=minutes, help="how long to train")
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--device", type=choose_device, default="auto")
    return parser


def set_up_training() -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")


def train(
    model: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Callable[[], Mapping[str, Tensor]],
    seconds: float,
    checkpoint: Path,
) -> int:
    """Minimise the sum of `losses`, leave the averaged weights in `model`, and return the number of steps."""
    peaks = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    live = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
    average = [tensor.clone() for tensor in live]
    parts: list[nn.Module | torch.optim.Optimizer] = [model, *optimisers]
    step, spent = 0, 0.0
    if checkpoint.exists():
        step, spent, average, states = torch.load(checkpoint, live[0].device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        peaks = [(group, peak) for group, (_, peak) in zip(groups, peaks, strict=True)]
        torch.manual_seed(step)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    model.train()
    started, saved = monotonic() - spent, spent
    while spent < seconds:
        step += 1
        for group, peak in peaks:
            group["lr"] = peak * min(step / 100, 1.0, 0.02 + (1 - spent / seconds) / 0.6)
        terms = losses()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        torch._foreach_lerp_(average, live, max(1 / 500, 10 / (step + 9)))
        spent = monotonic() - started
        if spent - saved > _CHECKPOINT_SECONDS or spent >= seconds:
            figures = " ".join(f"{name} {term.item():.4f}" for name, term in terms.items())
            print(f"{checkpoint.stem}: step {step}, {spent:.0f} of {seconds:.0f} s, {figures}", flush=True)
            if not all(term.isfinite() for term in terms.values()):
                raise FloatingPointError(f"Training diverged; the last good state is in {checkpoint}.")
            partial, saved = checkpoint.with_suffix(".partial"), spent
            torch.save((step, spent, average, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    torch._foreach_copy_(live, average)
    model.eval()
    return step


def save_half(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    small = {
        name: (t.half() if t.is_floating_point() else t).cpu().contiguous() for name, t in tensors.items()
    }
    write_atomically(path, safetensors.torch.save(small, metadata))
