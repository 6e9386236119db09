"""UTMOS22's strong learner (Saeki et al., 2022), with the checkpoint of tarepan/SpeechMOS."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from unlearnbench.contracts.judge import QualityJudge
from unlearnbench.contracts.plugin import Settings
from unlearnbench.weights import frozen_network
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.fairseq_names import from_fairseq
from unlearnbench_plugins.judges.loading import label_weights, locate_nested, read_state

_HUB_NAME = "k2-fsa/TTS_eval_models"
_CONDITION_SIZE = 128
_LSTM_SIZE = 512
_PROJECTION_SIZE = 2048


class UtmosNetwork(nn.Module):
    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__()
        self.wav2vec2 = Wav2Vec2Model(config)
        # Training told listening tests and listeners apart. The checkpoint keeps one of each.
        self.domain_emb = nn.Parameter(torch.empty(1, _CONDITION_SIZE))
        self.judge_emb = nn.Parameter(torch.empty(1, _CONDITION_SIZE))
        inputs = config.hidden_size + 2 * _CONDITION_SIZE
        self.blstm = nn.LSTM(inputs, _LSTM_SIZE, batch_first=True, bidirectional=True)
        self.projection = nn.Sequential(
            nn.Linear(2 * _LSTM_SIZE, _PROJECTION_SIZE), nn.ReLU(), nn.Linear(_PROJECTION_SIZE, 1)
        )

    def forward(self, waves: Tensor) -> Tensor:
        """(clips, samples) to (clips,). As upstream, the score is not clamped to the scale."""
        frames = self.wav2vec2(waves).last_hidden_state
        condition = torch.cat([self.domain_emb, self.judge_emb], dim=-1).expand(*frames.shape[:2], -1)
        frames, _ = self.blstm(torch.cat([frames, condition], dim=-1))
        return 3 + 2 * self.projection(frames).mean(dim=(1, 2))


class UtmosSettings(Settings):
    weights: str = _HUB_NAME


class Utmos(QualityJudge[UtmosSettings]):
    settings_type = UtmosSettings
    config = Wav2Vec2Config()  # The defaults are wav2vec 2.0 base.

    def weight_files(self) -> Sequence[Path]:
        return [locate_nested(self.settings.weights, "mos/utmos22_strong_step7459_v1.pt")]

    @cached_property
    def label(self) -> str:
        return label_weights("utmos", self.settings.weights, self.weight_files()[0], {_HUB_NAME: "utmos"})

    @cached_property
    def network(self) -> UtmosNetwork:
        (file,) = self.weight_files()
        tensors = from_fairseq(read_state(file), "wav2vec2.")
        return frozen_network(lambda: UtmosNetwork(self.config), tensors, file, self.device)

    def score(self, clips: Sequence[Tensor]) -> Tensor:
        return map_clips(self.network, clips, self.device)
