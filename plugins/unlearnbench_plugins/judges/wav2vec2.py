"""wav2vec 2.0 (Baevski et al., 2020): one layer's output, averaged over time."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from transformers import Wav2Vec2Config, Wav2Vec2Model

from unlearnbench.checkpoint import part
from unlearnbench.contracts.judge import FeatureJudge
from unlearnbench.contracts.plugin import Settings
from unlearnbench.weights import blaming, frozen_network, locate, read_tensors
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.loading import WEIGHT_NORM_RENAMES, label_weights, rename


class Wav2Vec2Settings(Settings):
    weights: str = "facebook/wav2vec2-base"
    file: str = "pytorch_model.bin"
    """Some models have only `model.safetensors`."""
    layer: PositiveInt = 6


class Wav2Vec2(FeatureJudge[Wav2Vec2Settings]):
    settings_type = Wav2Vec2Settings

    def weight_files(self) -> Sequence[Path]:
        return [locate(self.settings.weights, name) for name in ("config.json", self.settings.file)]

    @cached_property
    def label(self) -> str:
        name = label_weights("wav2vec2", self.settings.weights, self.weight_files()[1])
        return f"{name.removeprefix('wav2vec2:facebook/')}-layer{self.settings.layer}"

    @cached_property
    def network(self) -> Wav2Vec2Model:
        config_file, file = self.weight_files()
        with blaming(config_file):
            config = Wav2Vec2Config.from_json_file(config_file)
        later = (f"encoder.layers.{layer}." for layer in range(self.settings.layer, config.num_hidden_layers))
        unused = ("masked_spec_embed", *later)
        config.update(
            {"num_hidden_layers": self.settings.layer, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}
        )
        tensors = part(read_tensors(file), "wav2vec2.")
        kept = {
            rename(name, WEIGHT_NORM_RENAMES): own
            for name, own in tensors.items()
            if not name.startswith(unused)
        }
        network = frozen_network(lambda: Wav2Vec2Model(config), kept, file, self.device)
        if config.do_stable_layer_norm:  # there, this norm follows the whole model's last layer
            network.encoder.register_module("layer_norm", nn.Identity())
        return network

    def describe(self, clips: Sequence[Tensor]) -> Tensor:
        def pooled(waves: Tensor) -> Tensor:
            levelled = functional.layer_norm(waves, waves.shape[1:], eps=1e-7)
            return self.network(levelled).last_hidden_state.mean(1)

        return map_clips(pooled, clips, self.device)
