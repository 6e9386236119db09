import distillmos
import pytest
import torch
from judges.signals import hum

from unlearnbench_plugins.judges.distill_mos import DistillMos, DistillMosSettings


@pytest.fixture(scope="module")
def judge():
    return DistillMos(DistillMosSettings())


@pytest.fixture(scope="module")
def package():
    return distillmos.ConvTransformerSQAModel().eval().requires_grad_(False)


@pytest.mark.parametrize("seconds", [0.5, 7.8], ids=["padded", "two windows"])
def test_scores_equal_the_packages(seconds, judge, package):
    clip = hum(seconds)
    assert judge.score([clip]).item() == pytest.approx(package(clip[None]).item(), abs=1e-4)


@pytest.mark.parametrize("samples", [0, 3199, 3200, 3201, 6720, 7040, 9600])
def test_skipping_the_padding_changes_no_frame(samples, judge, package):
    window = hum(0.6)[None]
    window[:, samples:] = 0
    torch.testing.assert_close(judge.network.cnn(window), package.cnn(window), atol=1e-4, rtol=1e-4)


def test_nothing_is_printed(capfd):
    DistillMos(DistillMosSettings()).score([hum(0.5)])
    assert capfd.readouterr() == ("", "")


def test_noise_lowers_the_score_of_recorded_speech(judge, recording):
    clip, _ = recording("1089-134691-0004")
    noise = torch.randn(len(clip), generator=torch.Generator().manual_seed(0))
    clean, noisy = judge.score([clip, clip + clip.std() * noise])
    assert 1 < noisy < clean - 1 < 4
