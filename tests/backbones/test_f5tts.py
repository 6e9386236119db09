"""F5-TTS against upstream's installed code, with small random weights and synthetic audio."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from pydantic import ValidationError

pytest.importorskip("f5_tts")

from f5_tts.model.utils import convert_char_to_pinyin, list_str_to_idx
from small_f5tts import DECODER, write_small_weights
from upstream_f5tts import SEED, Upstream, error, hum, our_stages

from unlearnbench import flow
from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Prompt, Solver
from unlearnbench.errors import UnlearnbenchError
from unlearnbench_plugins.backbones import f5tts_inputs
from unlearnbench_plugins.backbones.f5tts import F5TTS, F5TTSSettings
from unlearnbench_plugins.backbones.f5tts_weights import DECODER_FILE, VOCABULARY_FILE, VOCODER_FILE

TOLERANCE = 1e-4
TEXT = "It's late; go home."
PROMPT = Prompt(hum(0.8, level=0.06, silence_seconds=0.12), "Who is there")
STAGES = ("mel", "embedding", "blocks", "velocity", "flow", "vocoder", "whole path")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return write_small_weights(tmp_path_factory.mktemp("f5tts"))


@pytest.fixture(scope="module")
def upstream(settings):
    return Upstream(settings, DECODER)


@pytest.fixture(scope="module")
def reference(upstream, settings, tmp_path_factory):
    return upstream.stages(PROMPT, TEXT, settings["steps"], 2.0, tmp_path_factory.mktemp("prompt"))


@pytest.fixture
def backbone(settings):
    return make(settings)


@pytest.fixture
def own_settings(settings, tmp_path):
    """Settings for a copy of the weights, which a test may damage."""
    keys = ("weights", "vocoder_weights")
    return settings | {key: str(shutil.copytree(settings[key], tmp_path / key)) for key in keys}


def make(settings, device="cpu", **changes):
    return F5TTS(F5TTSSettings(**settings | changes), device)


def disagreeing(backbone, prompt, text, theirs):
    ours = our_stages(backbone, prompt, text, theirs["flow"])
    errors = {stage: error(ours[stage], theirs[stage]) for stage in STAGES}
    return {stage: value for stage, value in errors.items() if not value <= TOLERANCE}


@pytest.mark.parametrize(
    ("prompt", "text", "steps", "guidance"),
    [
        pytest.param(PROMPT, TEXT, 32, 2.0, id="defaults, quiet 16 kHz prompt with silent edges"),
        pytest.param(Prompt(hum(0.7, 24_000, 0.2), "Who is it."), TEXT, 7, 2.0, id="loud, pruned grid"),
        pytest.param(Prompt(hum(0.7, 44_100), "Who is it?"), "No.", 3, 0.0, id="short text, no guidance"),
        pytest.param(Prompt(hum(0.7), "你好。"), "今天很好 “ok” ☃", 2, 1.0, id="pinyin, unknown symbol"),
    ],
)
def test_every_stage_agrees_with_upstream(upstream, settings, tmp_path, prompt, text, steps, guidance):
    theirs = upstream.stages(prompt, text, steps, guidance, tmp_path)
    assert disagreeing(make(settings, steps=steps, guidance=guidance), prompt, text, theirs) == {}


def _other_resampler(_backbone, patch):
    def resampler(rate, new_rate):
        return lambda waveform: torch.tensor(Audio(waveform[0].numpy(), rate).at(new_rate).samples)[None]

    patch.setattr(f5tts_inputs, "Resample", resampler)


def _unmasked_text_padding(backbone, _patch):
    backbone.decoder.text_embed.mask_padding = False


def _positions_on_one_head(backbone, _patch):
    backbone.decoder.transformer_blocks[-1].attn.processor.pe_attn_head = 1


def _no_output_bias(backbone, _patch):
    backbone.decoder.proj_out.bias.zero_()


def _uniform_grid(_backbone, patch):
    patch.setattr(F5TTS, "solver", Solver((0.0, 0.5, 1.0), 2.0))


def _no_layer_scale(backbone, _patch):
    backbone._vocoder.backbone.convnext[0].gamma = None


@pytest.mark.parametrize(
    ("fault", "stage"),
    [
        (_other_resampler, "mel"),
        (_unmasked_text_padding, "embedding"),
        (_positions_on_one_head, "blocks"),
        (_no_output_bias, "velocity"),
        (_uniform_grid, "flow"),
        (_no_layer_scale, "vocoder"),
    ],
)
def test_a_broken_stage_is_the_first_to_disagree(backbone, reference, monkeypatch, fault, stage):
    fault(backbone, monkeypatch)
    failed = list(disagreeing(backbone, PROMPT, TEXT, reference))
    assert (failed[:1], failed[-1:]) == ([stage], ["whole path"])


def test_speech_without_a_prompt_agrees_with_upstream(backbone, upstream):
    frames = backbone.condition(None, TEXT, SEED).frames
    assert frames == pytest.approx(len(TEXT) / 15 * 24_000 / 256, abs=1)
    options = {"steps": 2, "cfg_strength": 2.0, "sway_sampling_coef": -1, "vocoder": upstream.vocoder.decode}
    symbols = convert_char_to_pinyin([TEXT])
    theirs, _ = upstream.model.sample(torch.zeros(1, 0, 100), symbols, frames, seed=SEED, **options)
    assert error(torch.tensor(flow.synthesise(backbone, None, TEXT, SEED).samples), theirs[0]) < TOLERANCE


@pytest.mark.parametrize("prompt", [PROMPT, None])
def test_an_example_trains_as_upstream_does(backbone, upstream, prompt):
    speech = hum(0.9, 24_000, 0.2)
    example = backbone.example(prompt, speech, TEXT, SEED)
    conditioning, start = example.conditioning, example.conditioning.prompt_frames
    assert example.target.shape == (conditioning.frames, 100)
    assert (
        error(example.target[start:], upstream.model.mel_spec(torch.tensor(speech.samples)[None])[0].T) < 1e-6
    )

    known = example.target.index_fill(0, torch.arange(start, conditioning.frames), 0)[None]
    symbols = convert_char_to_pinyin([("Who is there.  " if prompt else "") + TEXT])
    ids = list_str_to_idx(symbols, upstream.model.vocab_char_map)
    noise, time = backbone.noise(conditioning, SEED)[None], torch.tensor([0.4])

    def gradient(velocity, block):
        loss = flow.flow_loss(velocity, example.target[None], noise, time)[:, start:].mean()
        return torch.autograd.grad(loss, block.attn.to_q.weight.requires_grad_())[0]

    block = backbone.blocks()["transformer_blocks.0"].requires_grad_()
    ours = gradient(lambda x, t: backbone.velocity(x, t, conditioning, torch.tensor([True])), block)
    decoder = upstream.model.transformer
    theirs = gradient(lambda x, t: decoder(x, known, ids, t), decoder.transformer_blocks[0])
    assert error(ours, theirs) < TOLERANCE


def test_sixteen_steered_candidates_agree_with_single_runs(backbone):
    conditioning = backbone.condition(PROMPT, TEXT, SEED)
    steering = 0.1 * torch.randn(
        16, DECODER["depth"], DECODER["dim"], generator=torch.Generator().manual_seed(0)
    )
    batch = flow.render(backbone, conditioning, SEED, steering)
    singles = [flow.render(backbone, conditioning, SEED, row[None])[0] for row in steering]
    assert max(map(error, batch, singles, strict=True)) < TOLERANCE
    assert min(error(batch[0], other) for other in batch[1:]) > 100 * TOLERANCE


def test_the_flow_stays_on_its_device_and_never_reads_a_value(settings):
    # Meta tensors have no values, so whatever would make a GPU wait for the host raises.
    backbone = make(settings, "meta")
    example = backbone.example(PROMPT, hum(0.6), TEXT, SEED)
    steering = torch.zeros(2, DECODER["depth"], DECODER["dim"], device="meta")
    state = flow.sample(backbone, example.conditioning, SEED, steering)
    assert all(tensor.is_meta for tensor in (state, example.target, *example.conditioning.tensors.values()))


def test_loading_leaves_frozen_networks_and_no_side_effects(backbone):
    before = torch.get_rng_state()
    with torch.inference_mode():
        first = flow.synthesise(backbone, PROMPT, TEXT, SEED)
    assert torch.equal(torch.get_rng_state(), before)
    for parameter in (*backbone.decoder.parameters(), *backbone._vocoder.parameters()):
        assert not parameter.requires_grad
        assert not parameter.is_inference()
    assert flow.synthesise(copy.deepcopy(backbone), PROMPT, TEXT, SEED).digest == first.digest


def test_defaults_are_the_published_ones():
    solver = make({}).solver
    assert solver.times == pytest.approx(flow.cosine_times(32))
    assert solver.guidance == 2
    with pytest.raises(ValidationError):
        F5TTSSettings(steps=0)


def test_a_text_in_capitals_is_not_spelled_out():
    assert f5tts_inputs.prepare_text(" HE  SAID\nNO ") == "He said no"
    assert f5tts_inputs.prepare_text("The BBC said no") == "The BBC said no"


def test_a_very_quiet_prompt_is_kept_whole_and_answered_as_quietly(backbone):
    quiet = Prompt(Audio(PROMPT.audio.samples / 32, PROMPT.audio.rate), PROMPT.transcript)
    loud, soft = (torch.tensor(flow.synthesise(backbone, p, TEXT, SEED).samples) for p in (PROMPT, quiet))
    assert error(32 * soft, loud) < TOLERANCE


@pytest.mark.parametrize(
    ("prompt", "text", "message"),
    [
        (Prompt(PROMPT.audio), TEXT, "needs the prompt's transcript"),
        (Prompt(PROMPT.audio, " "), TEXT, "needs the prompt's transcript"),
        (Prompt(PROMPT.audio, "word " * 40), TEXT, "199 characters for 1.0 s"),
        (Prompt(hum(12.5), "Who is there"), TEXT, "'Who is there' lasts 12.5 s.*at most 12 s"),
        (Prompt(hum(0.1), "Who"), TEXT, "'Who' is shorter than"),
        (Prompt(hum(1, level=0), "Who"), TEXT, "'Who' is silent"),
        (Prompt(Audio(np.full(16_000, np.nan, np.float32), 16_000), "Who"), TEXT, "not finite"),
        (PROMPT, "word " * 200, "'word word.*past 30 s. Split the text"),
        (None, "word " * 200, "past 30 s"),
        (PROMPT, " ... ", "has no words"),
    ],
)
def test_bad_input_is_named(backbone, prompt, text, message):
    with pytest.raises(UnlearnbenchError, match=message):
        backbone.condition(prompt, text, SEED)


@pytest.mark.parametrize(
    ("speech", "text", "message"),
    [(hum(1, level=0), TEXT, "is silent"), (hum(30), TEXT, "past 30 s"), (hum(0.5), TEXT * 9, "too short")],
)
def test_a_bad_example_is_named(backbone, speech, text, message):
    with pytest.raises(UnlearnbenchError, match=message):
        backbone.example(PROMPT, speech, text, SEED)


@pytest.mark.parametrize("name", [DECODER_FILE, VOCABULARY_FILE, VOCODER_FILE])
def test_a_truncated_file_is_named_on_first_use(own_settings, name):
    path = Path(own_settings["vocoder_weights" if name == VOCODER_FILE else "weights"], name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    backbone = make(own_settings)
    assert path in backbone.weight_files()
    with pytest.raises(UnlearnbenchError, match=path.name):
        flow.synthesise(backbone, PROMPT, TEXT, SEED)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("rotary_embed.inv_freq", None, "KeyError: 'rotary_embed.inv_freq'"),
        ("text_embed.text_embed.weight", torch.zeros(3), "belongs to another model"),
        ("proj_out.bias", None, "missing: proj_out.bias"),
        ("proj_out.bias", torch.zeros(80), "another shape: proj_out.bias"),
        ("long_skip_connection.weight", torch.zeros(3), "unexpected: long_skip_connection"),
    ],
)
def test_a_wrong_checkpoint_is_named(own_settings, name, tensor, message):
    path = Path(own_settings["weights"], DECODER_FILE)
    tensors = safetensors.torch.load(path.read_bytes()) | {f"ema_model.transformer.{name}": tensor}
    safetensors.torch.save_file({key: value for key, value in tensors.items() if value is not None}, path)
    with pytest.raises(UnlearnbenchError, match=f"{path.name}.*{message}"):
        make(own_settings).blocks()


def test_a_wrong_vocoder_names_its_own_setting(own_settings):
    torch.save({"generator": {}}, Path(own_settings["vocoder_weights"], VOCODER_FILE))
    with pytest.raises(UnlearnbenchError, match=r"pytorch_model.bin.*another model.*`vocoder_weights`"):
        flow.synthesise(make(own_settings), PROMPT, TEXT, SEED)
