"""Carry phone durations over from one reading of a text to another."""

import torch
from torch import Tensor


def warped_durations(durations: Tensor, reading: Tensor, speech: Tensor) -> Tensor:
    """`durations` add up to the mel frames of `reading`, and the result to those of `speech`."""
    from whisper.timing import dtw  # slow to import, and only fine-tuning needs it

    distances = torch.cdist(reading - reading.mean(0), speech - speech.mean(0))
    read, spoken = torch.from_numpy(dtw(distances.cpu()).copy()).long()
    first_matches = read[torch.searchsorted(spoken, torch.arange(len(speech)))].to(durations.device)
    return torch.repeat_interleave(durations)[first_matches].bincount(minlength=len(durations))
