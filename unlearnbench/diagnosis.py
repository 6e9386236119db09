"""`doctor`: what this machine has, and whether each backbone at hand really clones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch

from unlearnbench.benchmark import JudgeChoice, load_benchmark
from unlearnbench.configured import AnyBackbone, Builder, Configured, reward_judges
from unlearnbench.contracts.judge import judge_input
from unlearnbench.defaults import DEMO
from unlearnbench.devices import choose_device, describe_device, repeatable_fp32
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import synthesise
from unlearnbench.overrides import choices
from unlearnbench.plan import sections
from unlearnbench.prompts import Prompter
from unlearnbench.registry import Registry
from unlearnbench.synthetic_corpus import speak_as
from unlearnbench.weights import without_downloads
from unlearnbench.words import word_errors

_PROMPT_TEXT = "The morning was bright and cold, and the streets were still empty."
_TEXT = "We crossed the old bridge and followed the river down to the sea."
_WORST_WER = 0.4


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "absent", "failed"]
    detail: str


def doctor(
    backbone: str | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
) -> Iterator[Finding]:
    """Check the device, the judges, and every backbone or the one named. Only Whisper base is downloaded."""
    registry = Registry(map(Path, plugins))
    builder = Builder(registry, choose_device(device))
    given = sections(settings or {}, ("backbone",))["backbone"]
    if given and not backbone:
        raise UnlearnbenchError("Name the backbone that these settings are for, with --backbone.")
    if backbone and backbone.lower() not in registry.entries["backbone"]:
        raise UnlearnbenchError(
            f"Unknown backbone '{backbone}'. {choices(backbone, registry.entries['backbone'])}"
        )
    yield Finding(
        "device", "ok", f"{builder.device} ({describe_device(builder.device)}), torch {torch.__version__}"
    )
    yield from (Finding("plugin", "failed", failure) for failure in registry.failures)
    for name in [backbone] if backbone else registry.entries["backbone"]:
        yield _examine(f"backbone {name}", partial(builder.backbone, name, given), partial(_clone, builder))
    for name in registry.entries["judge"]:
        yield _examine(f"judge {name}", partial(builder.judge, JudgeChoice(plugin=name), "judge"), _label)


def _examine(subject: str, build: Callable[[], Configured[Any]], try_out: Callable[[Any], str]) -> Finding:
    try:
        with without_downloads():
            configured = build()
            configured.plugin.weight_files()
    except UnlearnbenchError as error:
        return Finding(subject, "absent", str(error))
    try:
        return Finding(subject, "ok", try_out(configured))
    except UnlearnbenchError as error:
        return Finding(subject, "failed", str(error))


def _label(judge: Configured[Any]) -> str:
    return f"the weights of {judge.plugin.label} are at hand"


@torch.no_grad()
def _clone(builder: Builder, backbone: AnyBackbone) -> str:
    """Clone a synthetic voice, which must come out intelligible, and nearer to that voice than to another."""
    demo = load_benchmark(DEMO)
    assert demo.synthetic
    judges, speaker = (
        reward_judges(builder.rewards(dict(demo.rewards))),
        builder.backbone(demo.synthetic.backbone, {}),
    )
    with repeatable_fp32(builder.device):
        own, other = (
            speak_as(speaker.plugin, voice, _PROMPT_TEXT, 0) for voice in speaker.plugin.voices()[:2]
        )
        prompt = Prompter(demo.prompt_seconds, judges.recogniser).of(own)
        clone = synthesise(backbone.plugin, prompt, _TEXT, seed=0)
        if defect := clone.defect():
            raise UnlearnbenchError(f"Its speech is {defect}. Check its weights.")
        errors = word_errors(_TEXT, judges.recogniser.transcribe([judge_input(clone)])[0])
        embeddings = judges.speaker.embed([judge_input(audio) for audio in (clone, own, other)])
    similarity, stranger = torch.cosine_similarity(embeddings[:1], embeddings[1:]).tolist()
    wer = errors.edits / errors.words
    figures = f"WER {wer:.0%}, SIM {similarity:.2f} (to another voice {stranger:.2f}) on one synthetic prompt"
    if wer > _WORST_WER or similarity <= stranger:
        raise UnlearnbenchError(f"It does not clone: {figures}. Check its weights.")
    return figures
