"""SpeechBrain's ECAPA-TDNN (Desplanques et al., 2020): the suite's own small one, or any in its layout."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from torch import Tensor, nn

from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.contracts.plugin import Settings
from unlearnbench.weights import frozen_network, locate, read_tensors
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.loading import label_weights

OWN_FILE = "ecapa.safetensors"
_SPEECHBRAIN_FILE = "embedding_model.ckpt"
_SHIPPED = Path(__file__).with_name("weights")
_MELS = 80
_LABELS = {"speechbrain/spkrec-ecapa-voxceleb": "ecapa-voxceleb"}


def ecapa_encoder(channels: int, merged: int, attention: int, squeeze: int, size: int) -> nn.Module:
    # Importing SpeechBrain takes a second that a cached run need not spend.
    from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN

    widths = [channels] * 4 + [merged]
    return ECAPA_TDNN(
        _MELS, lin_neurons=size, channels=widths, attention_channels=attention, se_channels=squeeze
    )


class EcapaNetwork(nn.Module):
    """The pipeline of speechbrain/spkrec-ecapa-voxceleb: filter banks less their mean, then the encoder."""

    def __init__(self, encoder: nn.Module) -> None:
        from speechbrain.lobes.features import Fbank

        super().__init__()
        self.filter_banks = Fbank(n_mels=_MELS)
        self.encoder = encoder

    def features(self, waveforms: Tensor) -> Tensor:
        banks = self.filter_banks(waveforms)
        return banks - banks.mean(dim=1, keepdim=True)

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.encoder(self.features(waveforms)).squeeze(1)


class EcapaSettings(Settings):
    weights: str | None = None
    """A hub name or a folder; by default the small model that ships with the suite."""


class Ecapa(SpeakerJudge[EcapaSettings]):
    settings_type = EcapaSettings

    @property
    def label(self) -> str:
        if self.settings.weights is None:
            return "ecapa-small"
        return label_weights("ecapa", self.settings.weights, self.weight_files()[0], _LABELS)

    def weight_files(self) -> Sequence[Path]:
        source = self.settings.weights or str(_SHIPPED)
        return [
            locate(source, OWN_FILE if Path(source, OWN_FILE).expanduser().exists() else _SPEECHBRAIN_FILE)
        ]

    @cached_property
    def _network(self) -> EcapaNetwork:
        (path,) = self.weight_files()
        tensors = read_tensors(path)
        encoder = frozen_network(lambda: ecapa_encoder(*_sizes(tensors)), tensors, path, self.device)
        return EcapaNetwork(encoder).to(self.device).eval()

    def embed(self, clips: Sequence[Tensor]) -> Tensor:
        return map_clips(self._network, clips, self.device)


def _sizes(tensors: Mapping[str, Tensor]) -> list[int]:
    """Read from the shapes, because SpeechBrain's hyperparams.yaml runs code when it is loaded."""
    layers = ("blocks.0.conv", "mfa.conv", "asp.tdnn.conv", "blocks.1.se_block.conv1", "fc")
    return [len(tensors[f"{layer}.conv.weight"]) for layer in layers]
