"""What pocket learns from, and with which optimisers."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.backbone import Training
from unlearnbench.contracts.plugin import Precision
from unlearnbench.corpus import Utterance
from unlearnbench.devices import computing_in, settled_precision
from unlearnbench.flow import flow_loss
from unlearnbench_plugins.backbones.pocket.network import TEXT_MARGIN, VOICE, PocketNetwork, frame_positions
from unlearnbench_plugins.backbones.pocket.phones import SILENCE, Lexicon, Pronouncer, pronounce
from unlearnbench_plugins.backbones.pocket.sound import Sound, levelled, power_of
from unlearnbench_plugins.backbones.pocket.words import spoken_words
from unlearnbench_plugins.recipes.alignment import align
from unlearnbench_plugins.recipes.loop import Schedule, train
from unlearnbench_plugins.recipes.new_voices import VoiceChange
from unlearnbench_plugins.recipes.speech import SpeechStream

_CROP_FRAMES, _PROMPT_FRAMES, _CROP_TOKENS = 256, 240, 96
_NO_VOICE, _NO_TEXT = 0.16, 0.08
_NEW_VOICES = 0.25
"""The share of rows whose voice is changed into one that no reader has."""
_BUILT_IN_VOICES = 32


class Lessons:
    """Aligned speech, and the losses on a random batch of it."""

    def __init__(
        self,
        network: PocketNetwork,
        utterances: Sequence[Utterance],
        lexicon: Lexicon,
        saved: Checkpoint,
        precision: Precision = "auto",
    ) -> None:
        self.network, self.device, self.precision = network, network.mel_mean.device, precision
        self.sound = Sound().to(self.device)
        self.stream = SpeechStream(utterances, str(self.device), _CROP_FRAMES)
        self.readers = nn.Linear(VOICE, len(self.stream.speakers), device=self.device)
        if not saved.path.exists():
            saved.save(self._aligned(utterances, lexicon))
        aligned = saved.load(str(self.device))
        network.mel_mean.copy_(aligned["mel_mean"])
        self.tokens, self.durations = aligned["tokens"], aligned["durations"]
        self.index, self.elapsed = frame_positions(self.durations)

    @torch.no_grad()
    def _aligned(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> dict[str, Tensor]:
        mels = [self.sound.mel(waveform.float())[:-1] for waveform in self.stream.waveforms()]
        sentences = [spoken_words(utterance.text) for utterance in utterances]
        said = {word: pronounce(word, lexicon, self.network.pronouncer) for word in set().union(*sentences)}
        aligned = align(mels, [[said[word] for word in words] for words in sentences])
        tokens, durations = (
            functional.pad(
                torch.cat([functional.pad(part, (TEXT_MARGIN, 0)) for part in parts]), (0, _CROP_TOKENS)
            )
            for parts in zip(*aligned, strict=True)
        )
        return {"tokens": tokens, "durations": durations, "mel_mean": torch.cat(mels).mean(0)}

    def losses(self, rows: int) -> dict[str, Tensor]:
        network, stream = self.network, self.stream
        changed = round(_NEW_VOICES * rows)
        chapters, change = stream.draw_chapters(rows), VoiceChange(changed, self.device)
        starts = stream.draw_starts(chapters, _CROP_FRAMES)
        target, prompt = (
            self._state(waveform, change, changed)
            for waveform in (stream.crop(starts, _CROP_FRAMES), self._prompts(chapters))
        )
        index, elapsed = (values.unfold(0, _CROP_FRAMES, 1)[starts] for values in (self.index, self.elapsed))
        first = index[:, 0] - TEXT_MARGIN
        tokens, durations = (
            values.unfold(0, _CROP_TOKENS, 1)[first] for values in (self.tokens, self.durations)
        )
        index = (index - first[:, None]).clamp(max=_CROP_TOKENS - 1)
        dropped = torch.rand(rows, 1, device=self.device)
        # The square favours early times, when the words and the voice are decided.
        time = torch.lerp(share := torch.rand(rows, device=self.device), share.square(), 0.5)
        with computing_in(self.precision, str(self.device)):
            content = (
                network.text(tokens, durations.clamp(min=1), index, elapsed) * (dropped > _NO_TEXT)[..., None]
            )
            voice = network.prompt(prompt)
            # From the flow's loss alone, the prompt encoder would be slow to tell readers apart.
            reader = functional.cross_entropy(
                self.readers(voice[changed:]),
                stream.chapter_speakers[chapters[changed:]],
                label_smoothing=0.1,
            )
            # Noise keeps the space between the known voices meaningful.
            voice = (voice + 0.15 * torch.randn_like(voice)) * (dropped > _NO_VOICE)
            flow = flow_loss(
                lambda state, time: network.decoder(state, time, content, voice),
                target,
                torch.randn_like(target),
                time,
            )
            predicted = network.text.log_durations(tokens).float()
        spoken = tokens > SILENCE
        timing = functional.poisson_nll_loss(predicted, durations.float(), full=True, reduction="none")
        timing = (timing * spoken).sum() / spoken.sum()
        return {"flow": flow.mean(), "timing": 0.05 * timing, "reader": 0.02 * reader}

    def _state(self, waveforms: Tensor, change: VoiceChange, changed: int) -> Tensor:
        """The first `changed` rows get new voices."""
        magnitude = power_of(self.sound.spectrum(waveforms)).sqrt()
        magnitude[:changed] = change(magnitude[:changed])
        return self.network.to_state(self.sound.mel_of(magnitude))

    @torch.no_grad()
    def distant_voices(self) -> Tensor:
        """Mean voices of chapters, each as far as can be from those picked before it."""
        chapters = torch.arange(len(self.stream.chapter_speakers), device=self.device)
        states = (self.network.to_state(self.sound.mel(self._prompts(chapters))) for _ in range(8))
        voices = torch.stack([self.network.prompt(state) for state in states]).mean(0)
        directions = functional.normalize(voices - voices.mean(0), dim=-1)
        picked = [0]
        while len(picked) < _BUILT_IN_VOICES:
            picked.append(int((directions @ directions[picked].T).amax(1).argmin()))
        return voices[picked]

    def _prompts(self, chapters: Tensor) -> Tensor:
        return levelled(self.stream.crop(self.stream.draw_starts(chapters, _PROMPT_FRAMES), _PROMPT_FRAMES))


class _NoBfloat16(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        return func(
            *args, **kwargs | ({"dtype": torch.float32} if kwargs.get("dtype") == torch.bfloat16 else {})
        )


class _Muon(torch.optim.Muon):
    def step(self, closure: Any = None) -> Any:
        """Muon orthogonalises in bf16, which takes half a minute a step on a CPU that lacks it."""
        device = str(self.param_groups[0]["params"][0].device)
        with nullcontext() if settled_precision("auto", device) == "bf16" else _NoBfloat16():
            return super().step(closure)


def _optimisers(network: PocketNetwork, readers: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the decoder's large matrices, AdamW for the rest."""
    named = {name: p for name, p in network.named_parameters() if not name.startswith("pronouncer.")}
    large = [
        name for name, p in named.items() if name.startswith("decoder.") and ".conv." in name and p.ndim == 2
    ]
    return [
        _Muon([named[name] for name in large], 2e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(
            [*(p for name, p in named.items() if name not in large), *readers.parameters()],
            2e-3,
            (0.9, 0.98),
            weight_decay=0.05,
        ),
    ]


def train_network(lessons: Lessons, batch: int, schedule: Schedule) -> int:
    """Returns the number of steps."""
    model = nn.ModuleList([lessons.network, lessons.readers])
    return train(
        model, _optimisers(lessons.network, lessons.readers), lambda: lessons.losses(batch), schedule
    )


@torch.enable_grad()
def retrained(
    pronouncer: Pronouncer, lexicon: Lexicon, speech: Sequence[Utterance], batch: int, training: Training
) -> PocketNetwork:
    device, checkpoint = pronouncer.phones.weight.device, training.checkpoint.path
    alignment = Checkpoint(checkpoint.with_suffix(".alignment"))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(training.seed)
        network = PocketNetwork().to(device).eval()
        network.pronouncer.load_state_dict(pronouncer.state_dict())
        lessons = Lessons(network, speech, lexicon, alignment, training.precision)
        schedule = Schedule(
            checkpoint, steps=training.steps or 1, seed=training.seed, say=training.progress.say
        )
        train_network(lessons, batch, schedule)
    alignment.path.unlink()
    return network
