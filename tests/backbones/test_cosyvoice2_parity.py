"""CosyVoice2 against figures recorded from upstream's code, under the same random weights."""

import json
from pathlib import Path

import pytest
import torch

for library in ("transformers", "onnxruntime", "onnx", "wetext", "inflect"):
    pytest.importorskip(library)

from small_cosyvoice2 import REAL, SMALL, blank_checkpoints, write_small_weights  # noqa: E402
from small_token_tts import hum, layout, logits_along, seeded, stage_error  # noqa: E402

from unlearnbench.contracts.backbone import Conditioning, Prompt  # noqa: E402
from unlearnbench.flow import sample, synthesise  # noqa: E402
from unlearnbench_plugins.backbones.cosyvoice2 import language_model, prompt, text, vocoder  # noqa: E402
from unlearnbench_plugins.backbones.cosyvoice2.backbone import CosyVoice2, CosyVoice2Settings  # noqa: E402
from unlearnbench_plugins.backbones.token_tts import encoder, unet  # noqa: E402
from unlearnbench_plugins.backbones.token_tts.backbone import stream  # noqa: E402
from unlearnbench_plugins.backbones.token_tts.mel import LogMel  # noqa: E402

RECORD = Path(__file__).parents[2] / "results/parity/cosyvoice2.json"
SEED = 7
PROMPT = Prompt(hum(0.7, 22_050), "Well then")
TEXT = "Good day to you"
TEXTS = (
    "Mr. Smith paid $3.50 in 1984; it's the 21st time",
    "Wait... what?! She said “no.”",
    "A café [laughter] on Route 66,",
)
WORDS, TOKENS = [5, 900, 17, 4000], [3, 80, 41, 41, 0, 12, 77]


def _logits(model):
    network = model.language_model.fetch()
    return logits_along(network, network.prefix(WORDS, torch.tensor(TOKENS)), torch.tensor([TOKENS]))


def _tokens(model):
    network = model.language_model.fetch()
    return network.generate(WORDS[:2], WORDS * 3, torch.tensor(TOKENS), stream(SEED, "tokens")).tolist()


def _conditioning():
    context = seeded(15, 240)
    context[:, 80:160] = context[0, 80:160]  # One speaker for all frames.
    return Conditioning(15, {"context": context})


def _mel(model):
    conditioning = model.condition(PROMPT, TEXT, SEED)
    return sample(model, conditioning, SEED)[0, conditioning.prompt_frames :]


def _speech(model, voice):
    return torch.from_numpy(synthesise(model, voice, TEXT, SEED).samples)


STAGES = {
    "text": lambda m: [[m.text_encoder.transcript(t), m.text_encoder.sentence(t)] for t in TEXTS],
    "prompt tokens": lambda m: m.voice(PROMPT, SEED).tokens.tolist(),
    "prompt mel": lambda m: m.voice(PROMPT, SEED).mel,
    "speaker vector": lambda m: m.speaker_embedding(PROMPT.audio),
    "language model logits": _logits,
    "sampled tokens": _tokens,
    "flow encoder": lambda m: m.flow.context(torch.tensor(TOKENS), seeded(192), seeded(4, 80)),
    "flow decoder": lambda m: m.velocity(
        seeded(2, 15, 80), torch.tensor([0.3, 0.8]), _conditioning(), torch.tensor([True, False])
    ),
    "sampler": lambda m: sample(m, _conditioning(), SEED),
    "vocoder source": lambda m: m.vocoder.source(seeded(12, 80), stream(SEED, "vocoder")),
    "vocoder": lambda m: m.vocode(seeded(12, 80)[None], _conditioning(), SEED),
    "whole path to the mel": _mel,
    "whole path": lambda m: _speech(m, PROMPT),
    "whole path, no prompt": lambda m: _speech(m, None),
}

FAULTS = {
    "text": (text, "spell_out", str),
    "prompt tokens": (prompt, "_ENCODER_RATE", 15_000),
    "prompt mel": (prompt, "MEL", LogMel(24_000, 80, 1920, 1920, 480, top_hz=12_000)),
    "speaker vector": (prompt, "_resampled", lambda audio, rate: torch.tensor(audio.at(rate).samples)),
    "language model logits": (language_model.LanguageModel, "embed", lambda m, t, _: m.llm_embedding(t % 2)),
    "sampled tokens": (language_model, "REPEAT_WINDOW", 1),
    "flow encoder": (encoder.RelativeAttention, "forward", encoder.Attention.forward),
    "flow decoder": (unet, "HEADS", 4),
    "sampler": (CosyVoice2, "noise", lambda _, conditioning, seed: seeded(80, conditioning.frames).T),
    "vocoder source": (vocoder, "VOICED_ABOVE_HZ", 0),
    "vocoder": (vocoder, "SINE_AMPLITUDE", 0.11),
    "whole path to the mel": (CosyVoice2, "speaker_embedding", lambda *_: seeded(192)),
    "whole path": (text.TextEncoder, "transcript", lambda *_: []),
    "whole path, no prompt": (text.TextEncoder, "sentence", text.TextEncoder.transcript),
}


def build(folder):
    return CosyVoice2(CosyVoice2Settings(weights=str(folder), fixed_noise=True))


@pytest.fixture(scope="module")
def record():
    return json.loads(RECORD.read_text())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build(write_small_weights(tmp_path_factory.mktemp("cosyvoice2"))["weights"])


@pytest.mark.parametrize("stage", STAGES)
def test_stage_agrees_with_upstream_until_it_is_broken(stage, model, record, monkeypatch):
    recorded = record["small"]["upstream"][stage]
    assert stage_error(STAGES[stage](model), recorded) <= 1e-4
    monkeypatch.setattr(*FAULTS[stage])
    assert stage_error(STAGES[stage](model), recorded) > 1e-4


@pytest.mark.parametrize(("name", "size"), [("small", SMALL), ("real", REAL)])
def test_names_and_shapes_are_upstreams(name, size, record):
    with torch.device("meta"):
        layouts = {file: layout(tensors) for file, tensors in blank_checkpoints(size).items()}
    assert layouts == record[name]["upstream_layout"]
    assert size is SMALL or layouts == record["public_record"]["layout"]


def test_the_real_decoder_has_14336_steering_numbers():
    with torch.device("meta"):
        decoder = unet.UNet(REAL.flow.decoder, causal=True)
    blocks = [part for part in decoder.modules() if isinstance(part, unet.TransformerBlock)]
    assert [len(block.norm1.weight) for block in blocks] == 56 * [256]
    assert sum(parameter.numel() for parameter in decoder.parameters()) == 71_302_480
