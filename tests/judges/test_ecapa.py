import pytest
import torch
from parity import randomise_by_name
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.processing.features import InputNormalization

from unlearnbench import UnlearnbenchError
from unlearnbench_plugins.judges.ecapa import Ecapa, EcapaSettings


def noise(*lengths):
    generator = torch.Generator().manual_seed(0)
    return [
        0.1 * torch.randn(length, generator=generator) * torch.linspace(0, 1, length) for length in lengths
    ]


def test_a_checkpoint_in_speechbrains_voxceleb_layout_gives_speechbrains_embedding(tmp_path):
    model = ECAPA_TDNN(80, lin_neurons=192, channels=[1024] * 4 + [3072]).eval()
    randomise_by_name(model)
    torch.save(model.state_dict(), tmp_path / "embedding_model.ckpt")
    (clip,), whole = noise(16_000), torch.ones(1)
    with torch.no_grad():
        features = InputNormalization(norm_type="sentence", std_norm=False).eval()(
            Fbank(n_mels=80)(clip[None]), whole
        )
        expected = model(features, whole)[0]
    found = Ecapa(EcapaSettings(weights=str(tmp_path))).embed([clip])
    assert (found - expected).norm() < 1e-4 * expected.norm()


def test_renamed_keys_are_refused(tmp_path):
    torch.save({"module.fc.conv.weight": torch.zeros(1)}, tmp_path / "embedding_model.ckpt")
    with pytest.raises(UnlearnbenchError, match=r"embedding_model\.ckpt.*blocks\.0\.conv"):
        Ecapa(EcapaSettings(weights=str(tmp_path))).embed(noise(16_000))


def test_an_embedding_does_not_depend_on_its_neighbours():
    judge, clips = Ecapa(EcapaSettings()), noise(16_000, 160_000, 16_000)
    clips[2] = 1e-3 * clips[2]
    alone = torch.cat([judge.embed([clip]) for clip in clips])
    torch.testing.assert_close(judge.embed(clips), alone, atol=1e-4, rtol=1e-4)
