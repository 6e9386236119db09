"""FireRedTTS against figures recorded from upstream's code, under the same random weights."""

import json
from pathlib import Path

import pytest
import torch

for library in ("transformers", "wetext", "inflect"):
    pytest.importorskip(library)

from small_fireredtts import REAL, SMALL, blank_checkpoints, write_small_weights  # noqa: E402
from small_token_tts import hum, layout, logits_along, seeded, stage_error  # noqa: E402

from unlearnbench.contracts.backbone import Conditioning, Prompt  # noqa: E402
from unlearnbench.flow import sample, synthesise  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts import flow, language_model, prompt, text, vocoder  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts.backbone import FireRedTTS, FireRedTTSSettings  # noqa: E402
from unlearnbench_plugins.backbones.token_tts import encoder, unet  # noqa: E402
from unlearnbench_plugins.backbones.token_tts.backbone import stream  # noqa: E402
from unlearnbench_plugins.backbones.token_tts.mel import LogMel  # noqa: E402

RECORD = Path(__file__).parents[2] / "results/parity/fireredtts.json"
SEED = 7
PROMPT = Prompt(hum(0.7, 16_000))
TEXT = "Good day to you"
TEXTS = (
    "Mr. Smith paid $3.50 in 1984; it's the 21st time",
    "Wait... what?! She said “no” — twice: (really)!",
    "Is the BBC café near St. Paul's open at 9:30, e.g. today?",
)
WORDS, TOKENS = [5, 900, 17, 4000], [3, 16_383, 41, 41, 0, 1200, 777]


def _logits(model):
    network = model.language_model.fetch()
    return logits_along(network, network.prefix(WORDS, seeded(512)), torch.tensor([TOKENS]))


def _codes(model):
    return model.language_model.fetch().generate(WORDS, seeded(512), stream(SEED, "tokens")).tolist()


def _conditioning():
    return Conditioning(15, {"context": seeded(15, 100)})


STAGES = {
    "text": lambda m: [text.encode(t) for t in TEXTS],
    "prompt mel": lambda m: torch.cat([prompt.flow_mel(PROMPT.audio), prompt.flow_mel(hum(0.6, 24_000))]),
    "speaker vector": lambda m: m.speaker_vector(PROMPT.audio),
    "language model logits": _logits,
    "sampled tokens": _codes,
    "flow encoder": lambda m: m.flow.context(torch.tensor(TOKENS), seeded(22, 100)),
    "flow decoder": lambda m: m.velocity(
        seeded(2, 15, 100), torch.tensor([0.3, 0.8]), _conditioning(), torch.tensor([True, False])
    ),
    "sampler": lambda m: sample(m, _conditioning(), SEED),
    "vocoder": lambda m: m.vocode(seeded(12, 100)[None], _conditioning(), SEED),
    "whole path": lambda m: torch.from_numpy(synthesise(m, PROMPT, TEXT, SEED).samples),
}

FAULTS = {
    "text": (text, "_ABBREVIATIONS", {}),
    "prompt mel": (prompt, "_DETOUR_RATE", 16_000),
    "speaker vector": (prompt, "SPEAKER_MEL", LogMel(16_000, 80, 1024, 1024, 160)),
    "language model logits": (language_model.LanguageModel, "score", lambda m, hidden: m.mel_head(hidden)),
    "sampled tokens": (language_model, "_SHAPING", language_model.TopKLogitsWarper(30)),
    "flow encoder": (encoder.RelativeAttention, "forward", encoder.Attention.forward),
    "flow decoder": (unet, "HEADS", 4),
    "sampler": (FireRedTTS, "noise", lambda _, conditioning, seed: seeded(100, conditioning.frames).T),
    "vocoder": (vocoder.Qwen2_5OmniAntiAliasedActivation1d, "forward", lambda layer, x: layer.act(x)),
    "whole path": (flow.PromptBlock, "forward", lambda block, x: block.layers(x)),
}


def build(folder):
    return FireRedTTS(FireRedTTSSettings(weights=str(folder)))


@pytest.fixture(scope="module")
def record():
    return json.loads(RECORD.read_text())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build(write_small_weights(tmp_path_factory.mktemp("fireredtts"))["weights"])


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
