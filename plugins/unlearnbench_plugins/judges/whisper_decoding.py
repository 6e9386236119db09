"""Whisper's encoder on a window of any length, and greedy decoding that drops finished clips."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from whisper.decoding import DecodingOptions, DecodingTask
from whisper.model import Whisper

_OPTIONS = DecodingOptions(language="en", without_timestamps=True, fp16=False)


def encode(model: Whisper, mel: Tensor) -> Tensor:
    """(clips, mels, 2 * frames) to (clips, frames, width). The library's `forward` accepts only 30 s."""
    encoder = model.encoder
    states = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel)))).mT
    states = states.contiguous() + encoder.positional_embedding[: states.shape[1]]
    for block in encoder.blocks:
        states = block(states)
    return encoder.ln_post(states)


def decode_greedily(model: Whisper, audio: Tensor, limits: Sequence[int]) -> list[str]:
    """What `whisper.decode` gives for the encoded `audio`, with a limit on each clip's tokens."""
    task = DecodingTask(model, _OPTIONS)
    tokens = torch.tensor(task.initial_tokens, device=audio.device).repeat(len(audio), 1)
    unread = tokens
    open_clips = list(range(len(audio)))
    written: list[list[int]] = [[] for _ in open_clips]
    cache, hooks = model.install_kv_cache_hooks()
    try:
        while open_clips:
            # After the first step the decoder reads the audio from the cache alone.
            logits = model.decoder(unread, audio, kv_cache=cache)[:, -1]
            for rule in task.logit_filters:
                rule.apply(logits, tokens)
            chosen = logits.argmax(-1)
            rows = []
            for row, (clip, token) in enumerate(zip(open_clips, chosen.tolist(), strict=True)):
                if token != task.tokenizer.eot:
                    written[clip].append(token)
                    if len(written[clip]) < limits[clip]:
                        rows.append(row)
            if len(rows) < len(open_clips):
                open_clips = [open_clips[row] for row in rows]
                for module in cache:
                    cache[module] = _keep_rows(cache[module], rows)
                tokens, chosen = tokens[rows], chosen[rows]
            unread = chosen[:, None]
            tokens = torch.cat([tokens, unread], dim=1)
    finally:
        for hook in hooks:
            hook.remove()
    return [task.tokenizer.decode(clip).strip() for clip in written]


def _keep_rows(tensor: Tensor, rows: list[int]) -> Tensor:
    """`tensor[rows]` for ascending rows, in place: the audio's keys and values are too large to copy."""
    for target, source in enumerate(rows):
        if target != source:
            tensor[target] = tensor[source]
    return tensor[: len(rows)]
