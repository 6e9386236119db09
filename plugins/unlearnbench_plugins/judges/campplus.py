"""The CAM++ speaker judge, with any of 3D-Speaker's three released checkpoints."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from torch import Tensor

from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.contracts.plugin import Settings
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import frozen_network, locate, read_tensors
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.campplus_network import CamPlusPlusNetwork
from unlearnbench_plugins.judges.loading import label_weights

_HUB_NAME = "funasr/campplus"
_HUB_FILE = "campplus_cn_common.bin"
_EMBEDDING_SIZES = {_HUB_FILE: 192, "campplus_cn_en_common.pt": 192, "campplus_voxceleb.bin": 512}
_KNOWN_LABELS = {_HUB_NAME: "campplus-cn", "92f29b94": "campplus-cn-en"}


class CamPlusPlusSettings(Settings):
    weights: str = _HUB_NAME


class CamPlusPlus(SpeakerJudge[CamPlusPlusSettings]):
    settings_type = CamPlusPlusSettings

    def weight_files(self) -> Sequence[Path]:
        folder = Path(self.settings.weights).expanduser()
        if not folder.is_dir():
            return [locate(self.settings.weights, _HUB_FILE)]
        files = [folder / name for name in _EMBEDDING_SIZES if (folder / name).is_file()]
        if len(files) != 1:
            raise UnlearnbenchError(
                f"The weights folder {folder} must hold exactly one of {', '.join(_EMBEDDING_SIZES)}, "
                f"and holds {len(files)}."
            )
        return files

    @cached_property
    def label(self) -> str:
        return label_weights("campplus", self.settings.weights, self.weight_files()[0], _KNOWN_LABELS)

    @cached_property
    def network(self) -> CamPlusPlusNetwork:
        (file,) = self.weight_files()
        size = _EMBEDDING_SIZES[file.name]
        return frozen_network(lambda: CamPlusPlusNetwork(size), read_tensors(file), file, self.device)

    def embed(self, clips: Sequence[Tensor]) -> Tensor:
        return map_clips(self.network, clips, self.device)
