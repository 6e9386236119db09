"""Judges that read checkpoints in upstream's layout, with every tensor drawn from upstream's name for it."""

import copy
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from parity import randomise_by_name
from torch import Tensor, nn

from unlearnbench_plugins.judges.campplus import CamPlusPlus, CamPlusPlusSettings
from unlearnbench_plugins.judges.campplus_network import CamPlusPlusNetwork
from unlearnbench_plugins.judges.utmos import Utmos, UtmosSettings
from unlearnbench_plugins.judges.wavlm_ecapa import WavLMEcapa, WavLMEcapaSettings

RECORDS = json.loads((Path(__file__).parents[2] / "results/parity/judges.json").read_text())


def resized[C](config: C, **sizes: object) -> C:
    config = copy.deepcopy(config)
    config.update(sizes)
    return config


class SmallWavLMEcapa(WavLMEcapa):
    config = resized(
        WavLMEcapa.config,
        hidden_size=64,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=96,
        conv_dim=[32] * 7,
    )
    channels = 32


class SmallUtmos(Utmos):
    config = resized(Utmos.config, num_hidden_layers=2)


class _Tensors(nn.Module):
    def __init__(self, shapes: Mapping[str, str]) -> None:
        super().__init__()
        self.tensors = {
            name: torch.zeros([int(size) for size in shape.split()]) for name, shape in shapes.items()
        }

    def state_dict(self) -> dict[str, Tensor]:
        return self.tensors


def layout_digest(tensors: Mapping[str, Tensor]) -> str:
    layout = sorted((name, list(tensor.shape)) for name, tensor in tensors.items())
    return hashlib.sha256(json.dumps(layout).encode()).hexdigest()


def random_judge(name: str, folder: Path) -> CamPlusPlus | WavLMEcapa | Utmos:
    """Write the judge's checkpoint to `folder`, and return a judge that will read it."""
    if name == "campplus":
        torch.save(randomise_by_name(CamPlusPlusNetwork(192)).state_dict(), folder / "campplus_cn_common.bin")
        return CamPlusPlus(CamPlusPlusSettings(weights=str(folder)))
    tensors = randomise_by_name(_Tensors(RECORDS[name]["test_size"]["shapes"])).state_dict()
    if name == "utmos":
        (folder / "mos").mkdir()
        torch.save(tensors, folder / "mos/utmos22_strong_step7459_v1.pt")
        return SmallUtmos(UtmosSettings(weights=str(folder)))
    tensors["loss_calculator.projection.weight"] = torch.zeros(4, 256)
    torch.save({"model": tensors, "best_valid_eer": 100.0}, folder / "wavlm_large_finetune.pth")
    return SmallWavLMEcapa(WavLMEcapaSettings(weights=str(folder)))
