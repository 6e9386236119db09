"""A training loop that resumes from a checkpoint, and averages the weights."""

import argparse
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

import safetensors.torch
import torch
from torch import Tensor, nn

from unlearnbench.devices import choose_device
from unlearnbench.files import write_atomically
from unlearnbench.seeds import derive_seed

_CHECKPOINT_SECONDS = 45
_print_now = partial(print, flush=True)


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever limit comes first."""

    checkpoint: Path
    seconds: float = math.inf
    steps: float = math.inf
    seed: int = 0
    say: Callable[[str], None] = _print_now

    def share_done(self, step: int, spent: float) -> float:
        return max(step / self.steps, spent / self.seconds)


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
    schedule: Schedule,
) -> int:
    """Minimise the sum of `losses`, leave the averaged weights in `model`, and return the number of steps."""
    peaks = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    live = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
    average = [tensor.clone() for tensor in live]
    parts: list[nn.Module | torch.optim.Optimizer] = [model, *optimisers]
    step, spent, checkpoint = 0, 0.0, schedule.checkpoint
    if checkpoint.exists():
        step, spent, average, states = torch.load(checkpoint, live[0].device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        peaks = [(group, peak) for group, (_, peak) in zip(groups, peaks, strict=True)]
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    model.train()
    started, saved = monotonic() - spent, spent
    while (done := schedule.share_done(step, spent)) < 1:
        step += 1
        torch.manual_seed(derive_seed(schedule.seed, step))  # so that a resumed training draws the same
        for group, peak in peaks:
            group["lr"] = peak * min(step / 100, 1.0, 0.02 + (1 - done) / 0.6)
        terms = losses()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        torch._foreach_lerp_(average, live, max(1 / 500, 10 / (step + 9)))
        spent = monotonic() - started
        done = schedule.share_done(step, spent)
        if spent - saved > _CHECKPOINT_SECONDS or done >= 1:
            figures = " ".join(f"{name} {term.item():.4f}" for name, term in terms.items())
            schedule.say(f"Training: step {step}, {spent:.0f} of about {spent / done:.0f} s, {figures}")
            if not all(term.isfinite() for term in terms.values()):
                raise FloatingPointError(f"Training diverged; the last good state is in {checkpoint}.")
            unfinished, saved = checkpoint.with_suffix(".partial"), spent
            torch.save((step, spent, average, [part.state_dict() for part in parts]), unfinished)
            unfinished.replace(checkpoint)
    torch._foreach_copy_(live, average)
    model.eval()
    return step


def save_half(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    small = {
        name: (t.half() if t.is_floating_point() else t).cpu().contiguous() for name, t in tensors.items()
    }
    write_atomically(path, safetensors.torch.save(small, metadata))
