"""Train the small ECAPA speaker judge on the training clips of the `librispeech` benchmark."""

import math
import random
from typing import Any

import torch
import torchaudio
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.devices import computing_in
from unlearnbench_plugins.backbones.pocket.sound import HOP, RATE
from unlearnbench_plugins.judges.ecapa import OWN_FILE, EcapaNetwork, ecapa_encoder
from unlearnbench_plugins.recipes.loop import Schedule, recipe_parser, save_half, set_up_training, train
from unlearnbench_plugins.recipes.speech import SpeechStream, training_utterances

_SAMPLES = 2 * RATE
# Playback speeds in fortieths. Each range counts as other speakers, and a speed within it as the same one,
# so that a slight shift of a voice does not pass for somebody else.
_SPEED_UNIT = 40
_SPEEDS = (range(38, 43), range(31, 34), range(48, 53))
_GROUPS = (0, 0, 1, 2)
_CROP_FRAMES = math.ceil(_SAMPLES * _SPEEDS[-1].stop / _SPEED_UNIT / HOP)
_SIZE, _MARGIN, _SCALE = 192, 0.2, 30
_REFIT_BATCHES = 150


def _some(rows: Tensor, share: float) -> Tensor:
    return torch.rand(len(rows), 1, device=rows.device) < share


def _in_other_rooms(waveforms: Tensor) -> Tensor:
    """Add reverberation, coloured noise and a distant second voice, each to some rows."""
    rows, device = len(waveforms), waveforms.device
    decay = torch.arange(4001, device=device) / torch.empty(rows, 1, device=device).uniform_(200, 1000)
    tail = functional.normalize(torch.randn_like(decay) * (-decay).exp(), dim=-1)
    echo = torchaudio.functional.fftconvolve(waveforms, tail)[:, :_SAMPLES]
    waveforms = waveforms + echo * torch.rand(rows, 1, device=device) * _some(waveforms, 0.3)
    white = torch.fft.rfft(torch.randn_like(waveforms))
    tilt = torch.arange(50, 50 + white.shape[1], device=device) ** -torch.rand(rows, 1, device=device)
    for noise, share, least_db in ((torch.fft.irfft(white * tilt), 0.5, 5), (waveforms.roll(1, 0), 0.15, 13)):
        decibels = torch.empty(rows, 1, device=device).uniform_(least_db, least_db + 25)
        gain = waveforms.std(1, keepdim=True) / (noise.std(1, keepdim=True) + 1e-9) / 10 ** (decibels / 20)
        waveforms = waveforms + noise * gain * _some(waveforms, share)
    return waveforms


class Classifier(nn.Module):
    """The judge with an additive angular margin over every reader at three speeds."""

    def __init__(self, stream: SpeechStream, width: int) -> None:
        super().__init__()
        self.stream = stream
        self.judge = EcapaNetwork(
            ecapa_encoder(width, 5 * width // 2, attention=3 * width // 8, squeeze=width // 4, size=_SIZE)
        )
        self.centres = nn.Parameter(0.1 * torch.randn(len(_SPEEDS) * len(stream.speakers), _SIZE))
        self.resamplers = nn.ModuleDict(
            {str(s): torchaudio.transforms.Resample(s, _SPEED_UNIT) for speeds in _SPEEDS for s in speeds}
        )

    def _batch(self, rows: int) -> tuple[Tensor, Tensor]:
        stream, crops, classes = self.stream, [], []
        for group in _GROUPS:
            chapters = stream.draw_chapters(rows // len(_GROUPS))
            crop = stream.crop(stream.draw_starts(chapters, _CROP_FRAMES), _CROP_FRAMES)
            crops.append(self.resamplers[str(random.choice(_SPEEDS[group]))](crop)[:, :_SAMPLES])
            classes.append(stream.chapter_speakers[chapters] + group * len(stream.speakers))
        return self.judge.features(_in_other_rooms(torch.cat(crops))), torch.cat(classes)

    def losses(self, rows: int) -> dict[str, Tensor]:
        features, labels = self._batch(rows)
        for axis, widest in ((1, 20), (2, 10)):
            features = torchaudio.functional.mask_along_axis_iid(features, widest, 0.0, axis)
        with computing_in("auto", str(features.device)):
            embeddings = self.judge.encoder(features).squeeze(1)
        cosines = functional.normalize(embeddings.float()) @ functional.normalize(self.centres).T
        own = cosines.gather(1, labels[:, None]).clamp(-0.999, 0.999)
        logits = _SCALE * cosines.scatter(1, labels[:, None], (own.acos() + _MARGIN).cos())
        return {"speakers": functional.cross_entropy(logits, labels)}

    @torch.no_grad()
    def refit_last_layer(self) -> None:
        """Discriminant analysis gives in closed form what a short training leaves unfinished."""
        encoder: Any = self.judge.encoder
        pooled, labels = [], []
        with encoder.fc.register_forward_pre_hook(lambda _, args: pooled.append(args[0].flatten(1).cpu())):
            for _ in range(_REFIT_BATCHES):
                features, classes = self._batch(64)
                with computing_in("auto", str(features.device)):
                    encoder(features)
                labels.append(classes.cpu())
        analysis = LinearDiscriminantAnalysis("eigen", shrinkage=0.02)
        analysis.fit(inputs := torch.cat(pooled).double(), torch.cat(labels))
        axes = torch.from_numpy(analysis.scalings_[:, :_SIZE].T.copy())
        encoder.fc.conv.weight.copy_(axes[..., None])
        encoder.fc.conv.bias.copy_(-axes @ inputs.mean(0))


def main() -> None:
    parser = recipe_parser(__doc__, minutes=11, batch=48)
    parser.add_argument("--width", type=int, default=128, help="channels; a multiple of 8")
    arguments = parser.parse_args()
    set_up_training()
    stream = SpeechStream(training_utterances(arguments.corpus), arguments.device, _CROP_FRAMES)
    model = Classifier(stream, arguments.width).to(arguments.device)
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.1)
    schedule = Schedule(arguments.out / "ecapa.checkpoint", seconds=60 * arguments.minutes)
    steps = train(model, [optimiser], lambda: model.losses(arguments.batch), schedule)
    model.refit_last_layer()
    facts = {"speakers": " ".join(stream.speakers), "steps": str(steps), "batch": str(arguments.batch)}
    save_half(model.judge.encoder.state_dict(), arguments.out / OWN_FILE, facts)


if __name__ == "__main__":
    main()
