"""CosyVoice2's side of the backbone contract, under small random weights."""

import json
import shutil

import pytest
import torch

for library in ("transformers", "onnxruntime", "onnx", "wetext", "inflect"):
    pytest.importorskip(library)

from small_cosyvoice2 import write_prompt_encoders, write_small_weights  # noqa: E402
from small_token_tts import hum  # noqa: E402
from token_tts_contract import PROMPT, TEXT, TokenTTSContract  # noqa: E402

from unlearnbench.contracts.backbone import Prompt  # noqa: E402
from unlearnbench.errors import UnlearnbenchError  # noqa: E402
from unlearnbench.flow import flow_loss, synthesise  # noqa: E402
from unlearnbench_plugins.backbones.cosyvoice2.backbone import CosyVoice2, CosyVoice2Settings  # noqa: E402


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return write_small_weights(tmp_path_factory.mktemp("cosyvoice2"))


@pytest.fixture(scope="module")
def build(settings):
    return lambda **changes: CosyVoice2(CosyVoice2Settings(**settings | changes))


@pytest.fixture(scope="module")
def model(build):
    return build()


@pytest.fixture
def folder(settings, tmp_path):
    return shutil.copytree(settings["weights"], tmp_path / "weights")


class TestContract(TokenTTSContract):
    checkpoints = ("llm.pt", "flow.pt", "hift.pt")
    stop_bias = ("llm_decoder.bias", -1)


@pytest.mark.parametrize(
    ("transcript", "message"),
    [(None, "needs the prompt's transcript"), (" ", "needs the prompt's"), (9 * "word ", "prompt of 0.7 s")],
)
def test_the_transcript_must_fit_the_prompt(model, transcript, message):
    with pytest.raises(UnlearnbenchError, match=message):
        model.condition(Prompt(PROMPT.audio, transcript), TEXT, 0)


def test_quotation_marks_reach_the_tokenizer_unescaped(model):
    (backslash,) = model.text_encoder._tokenizer.encode("\\")
    assert backslash not in model.text_encoder.sentence('He said "no" twice')


@pytest.mark.parametrize("prompt", [PROMPT, None])
def test_an_example_lines_up_and_trains_the_blocks(build, prompt):
    model = build()
    with torch.inference_mode():
        model.blocks()
    example = model.example(prompt, hum(1.03, 16_000), TEXT, 0)
    conditioning, target = example.conditioning, example.target[None]
    assert conditioning.prompt_frames == (34 if prompt else 0)
    assert example.target.shape == (conditioning.frames, 80) == (conditioning.prompt_frames + 50, 80)
    block = next(iter(model.blocks().values())).requires_grad_()
    flow_loss(
        lambda state, time: model.velocity(state, time, conditioning, torch.tensor([True])),
        target,
        model.noise(conditioning, 0)[None],
        torch.tensor([0.5]),
    ).mean().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in block.parameters())


def test_noise_follows_the_seed_unless_it_is_fixed(model, build):
    conditioning, fixed = model.condition(None, TEXT, 0), build(fixed_noise=True)
    assert not torch.equal(model.noise(conditioning, 0), model.noise(conditioning, 1))
    assert fixed.noise(conditioning, 5)[:3, 0].tolist() == pytest.approx(
        [-1.1258, -1.1524, -0.2506], abs=1e-4
    )


@pytest.mark.parametrize(
    ("codes", "speaker", "blamed"), [(500, 192, "speech_tokenizer_v2.onnx"), (81, 64, "campplus.onnx")]
)
def test_an_encoder_of_another_release_is_named(build, folder, codes, speaker, blamed):
    write_prompt_encoders(folder, codes, speaker)
    with pytest.raises(UnlearnbenchError, match=f"{blamed} and flow.pt belong to different models"):
        build(weights=str(folder)).condition(PROMPT, TEXT, 0)


def test_a_config_of_another_size_is_refused(build, folder):
    path = folder / "CosyVoice-BlankEN/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"num_hidden_layers": 3}))
    with pytest.raises(UnlearnbenchError, match=r"llm\.pt does not hold"):
        build(weights=str(folder)).condition(PROMPT, TEXT, 0)


@pytest.mark.parametrize(
    "name",
    [
        "campplus.onnx",
        "speech_tokenizer_v2.onnx",
        "CosyVoice-BlankEN/config.json",
        "CosyVoice-BlankEN/vocab.json",
    ],
)
def test_other_truncated_files_are_named(build, folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(UnlearnbenchError, match=f"{name.partition('/')[0]}.* is damaged"):
        synthesise(build(weights=str(folder)), PROMPT, TEXT, 0)
