"""The WavLM-large ECAPA speaker judge: the SIM of the GUARD paper, Seed-TTS and F5-TTS."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from torch import Tensor
from transformers import WavLMConfig

from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.contracts.plugin import Settings
from unlearnbench.weights import frozen_network
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.fairseq_names import from_fairseq
from unlearnbench_plugins.judges.loading import label_weights, locate_nested, read_state
from unlearnbench_plugins.judges.wavlm_ecapa_network import WavLMEcapaNetwork

_HUB_NAME = "k2-fsa/TTS_eval_models"
_KNOWN_LABELS = {_HUB_NAME: "wavlm-ecapa", "51f07e3b": "wavlm-ecapa"}


class WavLMEcapaSettings(Settings):
    weights: str = _HUB_NAME


class WavLMEcapa(SpeakerJudge[WavLMEcapaSettings]):
    settings_type = WavLMEcapaSettings
    config = WavLMConfig(
        hidden_size=1024,
        num_hidden_layers=24,
        num_attention_heads=16,
        intermediate_size=4096,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
        conv_bias=False,
        num_buckets=320,
        max_bucket_distance=800,
    )
    channels = 512

    def weight_files(self) -> Sequence[Path]:
        return [locate_nested(self.settings.weights, "speaker_similarity/wavlm_large_finetune.pth")]

    @cached_property
    def label(self) -> str:
        return label_weights("wavlm-ecapa", self.settings.weights, self.weight_files()[0], _KNOWN_LABELS)

    @cached_property
    def network(self) -> WavLMEcapaNetwork:
        (file,) = self.weight_files()
        # The checkpoint also holds the classifier that it was trained with.
        state = {
            name: value for name, value in read_state(file).items() if not name.startswith("loss_calculator.")
        }
        tensors = from_fairseq(state, "feature_extract.model.")
        return frozen_network(
            lambda: WavLMEcapaNetwork(self.config, self.channels), tensors, file, self.device
        )

    def embed(self, clips: Sequence[Tensor]) -> Tensor:
        return map_clips(self.network, clips, self.device)
