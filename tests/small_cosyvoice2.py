"""A folder of random weights in the layout of FunAudioLLM/CosyVoice2-0.5B."""

import base64
import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import onnx
import onnx.parser
import torch
from small_token_tts import blank, randomised, with_weight_norm
from torch import Tensor
from transformers import Qwen2Config
from transformers.convert_slow_tokenizer import bytes_to_unicode

from unlearnbench_plugins.backbones.cosyvoice2.flow import Flow, FlowSize
from unlearnbench_plugins.backbones.cosyvoice2.language_model import LanguageModel
from unlearnbench_plugins.backbones.cosyvoice2.vocoder import HiFT
from unlearnbench_plugins.backbones.token_tts.encoder import LayerSize
from unlearnbench_plugins.backbones.token_tts.unet import UNetSize

WORDPIECES = 8000


@dataclass(frozen=True)
class Size:
    qwen: dict[str, int]
    flow: FlowSize
    vocoder: int

    @property
    def config(self) -> dict[str, object]:
        """As the hub's config.json spells it: for transformers 4, with a dtype that must not be obeyed."""
        fixed = {"model_type": "qwen2", "rope_theta": 1e6, "rms_norm_eps": 1e-6, "torch_dtype": "bfloat16"}
        return {**fixed, "tie_word_embeddings": True, **self.qwen}


def _qwen(vocabulary: int, width: int, hidden: int, layers: int, heads: int) -> dict[str, int]:
    return {
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": 2,
    }


SMALL = Size(
    _qwen(WORDPIECES + 32, 32, 48, 2, 4),
    FlowSize(81, 192, LayerSize(32, 4, 48), 2, 1, UNetSize(320, 80, 16, 32, 1, 1, 2)),
    vocoder=32,
)
REAL = Size(
    _qwen(151_936, 896, 4864, 24, 14),
    FlowSize(6561, 192, LayerSize(512, 8, 2048), 6, 4, UNetSize(320, 80, 256, 512, 1, 12, 4)),
    vocoder=512,
)


def blank_checkpoints(size: Size) -> dict[str, dict[str, Tensor]]:
    llm = blank(lambda: LanguageModel(Qwen2Config(**size.config), size.flow.codes))
    llm["llm.model.lm_head.weight"] = llm["llm.model.model.embed_tokens.weight"]
    hift = with_weight_norm(
        blank(lambda: HiFT(size.vocoder, size.vocoder)),
        "parametrizations.weight.original0",
        "parametrizations.weight.original1",
        lambda name: not name.startswith("source_downs"),
    )
    return {"llm.pt": llm, "flow.pt": blank(lambda: Flow(size.flow)), "hift.pt": hift}


def _write_text_tokenizer(folder: Path) -> None:
    """The commonest pieces of GPT-2's table, so that a text takes about as many tokens as Qwen2's would."""
    lines = (files("whisper") / "assets/gpt2.tiktoken").read_text().splitlines()[:WORDPIECES]
    letters = bytes_to_unicode()
    pieces = ["".join(letters[byte] for byte in base64.b64decode(line.split()[0])) for line in lines]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    splits = ((piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece)))
    merges = [f"{left} {right}\n" for left, right in splits if left in vocabulary and right in vocabulary]
    added = {
        str(WORDPIECES + index): {"content": mark, "special": True}
        for index, mark in enumerate(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    }
    config = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "merges.txt").write_text("".join(["#version: 0.2\n", *merges]), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def _write_onnx(path: Path, graph: str, shape: tuple[int, ...]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {graph}')
    (weight,) = randomised({f"{path.stem}.weight": torch.empty(shape)}).values()
    # Blind to the features' mean, which would otherwise make every frame's token the same.
    weight -= weight.mean(dim=1, keepdim=True)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), "weight"))
    onnx.save(model, path)


def write_prompt_encoders(folder: Path, codes: int, speaker: int) -> None:
    """One-layer networks with the inputs and outputs of the two ONNX files."""
    tokenizer = """tokenizer (float[1, 128, T] feats, int32[1] feats_length) => (int64[1, N] indices) {
        start = Constant<value = int32[1] {0}>()
        axis = Constant<value = int32[1] {2}>()
        valid = Slice(feats, start, feats_length, axis)
        scores = Conv<strides = [4], pads = [1, 1]>(valid, weight)
        indices = ArgMax<axis = 1, keepdims = 0>(scores)
    }"""
    campplus = """campplus (float[1, T, 80] input) => (float[1, D] output) {
        bins = Transpose<perm = [0, 2, 1]>(input)
        hidden = Conv(bins, weight)
        bent = Tanh(hidden)
        output = ReduceMean<axes = [2], keepdims = 0>(bent)
    }"""
    _write_onnx(folder / "speech_tokenizer_v2.onnx", tokenizer, (codes, 128, 3))
    _write_onnx(folder / "campplus.onnx", campplus, (speaker, 80, 3))


def write_weights(folder: Path, size: Size) -> None:
    qwen = folder / "CosyVoice-BlankEN"
    qwen.mkdir(parents=True, exist_ok=True)
    (qwen / "config.json").write_text(json.dumps(size.config))
    _write_text_tokenizer(qwen)
    write_prompt_encoders(folder, size.flow.codes, size.flow.speaker)
    checkpoints = {name: randomised(tensors) for name, tensors in blank_checkpoints(size).items()}
    # Stop soon after the least length, and never by the two tokens that could stop sooner.
    checkpoints["llm.pt"]["llm_decoder.bias"][-3:] = torch.tensor([5.0, -30.0, -30.0])
    # Pitches on both sides of the voicing threshold, and low, since phase sums their rounding errors.
    checkpoints["hift.pt"]["f0_predictor.classifier.bias"] += 10
    # Quiet enough not to clip, which would hide errors.
    checkpoints["hift.pt"]["conv_post.parametrizations.weight.original0"] *= 0.1
    for name, tensors in checkpoints.items():
        torch.save(tensors, folder / name)


def write_small_weights(folder: Path) -> dict[str, object]:
    """Write the folder, and return the backbone's settings for it."""
    write_weights(folder, SMALL)
    return {"weights": str(folder), "steps": 2}
