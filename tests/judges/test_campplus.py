import os

import pytest
import torch.nn.functional as F

from unlearnbench.errors import UnlearnbenchError
from unlearnbench_plugins.judges.campplus import CamPlusPlus, CamPlusPlusSettings

TRAINED = os.environ.get("UNLEARNBENCH_CAMPPLUS", "")


def test_a_folder_with_two_checkpoints_is_ambiguous(tmp_path):
    (tmp_path / "campplus_cn_common.bin").touch()
    (tmp_path / "campplus_voxceleb.bin").touch()
    with pytest.raises(UnlearnbenchError, match="exactly one"):
        CamPlusPlus(CamPlusPlusSettings(weights=str(tmp_path))).weight_files()


@pytest.mark.skipif(not TRAINED, reason="set UNLEARNBENCH_CAMPPLUS to a folder with trained weights")
def test_trained_weights_tell_recorded_readers_apart(recording):
    clips = [recording(name)[0] for name in ("1089-134691-0004", "1089-134686-0026", "2094-142345-0032")]
    first, same, other = F.normalize(CamPlusPlus(CamPlusPlusSettings(weights=TRAINED)).embed(clips))
    assert first @ same > 0.5
    assert first @ other < 0.3
