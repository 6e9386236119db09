"""What every built-in judge promises."""

import pkgutil
import subprocess
import sys

import huggingface_hub
import pytest
import torch
from judges.checkpoints import random_judge
from judges.signals import hum

from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import WeightsUnavailableError
from unlearnbench_plugins.judges import batching, register_judges
from unlearnbench_plugins.judges.distill_mos import DistillMos, DistillMosSettings

EXTERNAL = ["campplus", "wavlm-ecapa", "utmos", "whisper"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def build(name, **settings):
    (entry,) = (entry for entry in register_judges() if entry.name == name)
    judge_type = pkgutil.resolve_name(entry.target)
    return judge_type(judge_type.settings_type(**settings))


def test_registering_does_not_import_torch():
    code = (
        "import sys, unlearnbench_plugins.judges as j; j.register_judges(); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["campplus", "wavlm-ecapa", "utmos", "distill-mos"])
def test_a_result_does_not_depend_on_the_batch(name, device, judge_with_random_weights, monkeypatch):
    monkeypatch.setattr(batching, "_SECONDS_PER_BATCH", 1)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    judge = DistillMos(DistillMosSettings()) if name == "distill-mos" else judge_with_random_weights(name)
    judge = judge if device == "cpu" else type(judge)(judge.settings, device)
    run = judge.embed if isinstance(judge, SpeakerJudge) else judge.score
    clips = [hum(0.5, 1), hum(1.2, 2).double(), 5 * hum(0.5, 3), hum(0.5, 4).requires_grad_()]
    together = run(clips)
    assert together.dtype == torch.float32
    assert together.ndim == (2 if isinstance(judge, SpeakerJudge) else 1)
    assert not together.requires_grad
    assert not torch.equal(together[0], together[2])
    torch.testing.assert_close(together, torch.cat([run([clip]) for clip in clips]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", EXTERNAL)
def test_a_refused_download_is_reported_before_any_work(name, monkeypatch):
    def refuse(*args):
        raise PermissionError("403")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *args: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    judge = build(name)
    with pytest.raises(WeightsUnavailableError, match=judge.settings.weights):
        judge.weight_files()


@pytest.mark.parametrize("name", EXTERNAL)
def test_an_empty_folder_is_named(name, tmp_path):
    with pytest.raises(UnlearnbenchError, match=tmp_path.name) as error:
        build(name, weights=str(tmp_path)).weight_files()
    assert not isinstance(error.value, WeightsUnavailableError)


def test_a_checkpoint_that_lacks_a_tensor_is_refused(tmp_path):
    judge = random_judge("wavlm-ecapa", tmp_path)
    (file,) = judge.weight_files()
    content = torch.load(file)
    del content["model"]["feature_weight"]
    torch.save(content, file)
    with pytest.raises(UnlearnbenchError, match="missing: feature_weight"):
        judge.embed([hum(1)])


def test_a_truncated_checkpoint_is_named(tmp_path):
    judge = random_judge("wavlm-ecapa", tmp_path)
    (file,) = judge.weight_files()
    file.write_bytes(file.read_bytes()[:100_000])
    with pytest.raises(UnlearnbenchError, match=file.name):
        judge.embed([hum(1)])


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("campplus", "campplus_voxceleb.bin"),
        ("wavlm-ecapa", "wavlm_large_finetune.pth"),
        ("utmos", "utmos22_strong_step7459_v1.pt"),
    ],
)
def test_labels_follow_the_weights_and_load_no_network(name, file, tmp_path):
    labels = []
    for content in (b"one", b"two", b"one"):
        (tmp_path / file).write_bytes(content)
        labels.append(build(name, weights=str(tmp_path)).label)
    assert labels[0] == labels[2] != labels[1]
    assert labels[0].startswith(name)


def test_loading_leaves_the_global_random_state_alone(tmp_path):
    judge = random_judge("wavlm-ecapa", tmp_path)
    before = torch.get_rng_state()
    judge.embed([hum(0.5)])
    assert torch.equal(torch.get_rng_state(), before)
