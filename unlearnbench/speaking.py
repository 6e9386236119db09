"""`speak`: one sentence in a prompt's voice, from the unmodified backbone or through a fitted method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from unlearnbench.audio import Audio, read_audio, wav_bytes
from unlearnbench.benchmark import Benchmark, Rewards, load_benchmark
from unlearnbench.configured import AnyBackbone, AnyJudge, Builder, Configured, reward_judges
from unlearnbench.contracts.backbone import Prompt
from unlearnbench.contracts.judge import Recogniser
from unlearnbench.contracts.method import Role, System
from unlearnbench.defaults import BACKBONE
from unlearnbench.devices import choose_device, repeatable_fp32
from unlearnbench.errors import UnlearnbenchError, first_few
from unlearnbench.files import write_atomically
from unlearnbench.fitting import load_system
from unlearnbench.keys import file_digest
from unlearnbench.overrides import Tree, merged, validated
from unlearnbench.plan import sections
from unlearnbench.prompts import Prompter
from unlearnbench.records import BASELINE, FITTED_FILE, PluginRecord, Run, find_runs
from unlearnbench.registry import Registry


def speak(
    text: str,
    prompt: str | Path | None = None,
    *,
    out: str | Path | None = None,
    run: str | Path | None = None,
    backbone: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
) -> Audio:
    """Say `text`, and write it to `out` as WAV if that is given. The prompt is cut as a benchmark's are."""
    builder = Builder(Registry(map(Path, plugins)), choose_device(device))
    given = sections(settings or {}, ("backbone", "rewards"))
    recording = _prompt_audio(Path(prompt).expanduser()) if prompt else None
    target = _target(Path(out).expanduser(), prompt) if out else None
    with repeatable_fp32(builder.device), torch.no_grad():
        if run:
            model, benchmark, system = _fitted(builder, Path(run).expanduser(), backbone, given)
        else:
            model = builder.backbone(backbone or BACKBONE, given["backbone"])
            benchmark = load_benchmark(model.plugin.default_benchmark)
            rewards = reward_judges(_rewards(builder, benchmark, given))
            system = builder.method(BASELINE, {}).plugin.load({}, model.plugin, rewards)
        audio = system.speak(_prompt(builder, benchmark, model, recording) if recording else None, text, seed)
    if defect := audio.defect(min_seconds=0.05):
        raise UnlearnbenchError(
            f"The speech that {model.name} made of {text[:60]!r} is {defect}. Check its weights."
        )
    if target:
        write_atomically(target, wav_bytes(audio))
    return audio


def _prompt_audio(path: Path) -> Audio:
    audio = read_audio(path)
    if defect := audio.defect():
        raise UnlearnbenchError(f"The prompt {path} is {defect}.")
    return audio


def _target(out: Path, prompt: str | Path | None) -> Path:
    if out.suffix.lower() != ".wav" or out.is_dir():
        raise UnlearnbenchError(f"The output {out} must be a .wav file.")
    if prompt and out.exists() and out.samefile(Path(prompt).expanduser()):
        raise UnlearnbenchError(f"The output {out} would overwrite the prompt.")
    return out


def _prompt(builder: Builder, benchmark: Benchmark, model: AnyBackbone, recording: Audio) -> Prompt:
    judges = (
        builder.judge(choice, f"judges.{name}").plugin for name, choice in benchmark.judges.items() if choice
    )
    listener = (
        next(judge for judge in judges if isinstance(judge, Recogniser))
        if model.plugin.needs_transcript
        else None
    )
    return Prompter(benchmark.prompt_seconds, listener).of(recording)


def _rewards(builder: Builder, benchmark: Benchmark, given: Mapping[str, Tree]) -> dict[Role, AnyJudge]:
    choices = validated(
        Rewards, merged(benchmark.rewards.model_dump(), given["rewards"]), "rewards", "the run"
    )
    return builder.rewards(dict(choices))


def _fitted(
    builder: Builder, folder: Path, backbone: str | None, given: Mapping[str, Tree]
) -> tuple[AnyBackbone, Benchmark, System]:
    file, run = _only_fit(folder)
    if backbone and backbone.lower() != run.backbone.name:
        raise UnlearnbenchError(f"{folder} was fitted on {run.backbone.name}, not on {backbone}.")
    benchmark = Benchmark.model_validate(run.protocol)
    model = builder.backbone(run.backbone.name, merged(run.backbone.settings, given["backbone"]))
    rewards = _rewards(builder, benchmark, given)
    _require_same_weights(model, run.backbone)
    for role, judge in rewards.items():
        if role in run.reward_judges:
            _require_same_weights(judge, run.reward_judges[role])
    method = builder.method(run.method.name, run.method.settings)
    if method.plugin.is_oracle:
        raise UnlearnbenchError(
            f"{folder} holds an oracle: it must be told who is speaking, so it would not protect a prompt."
        )
    return model, benchmark, load_system(method, model, rewards, file)


def _only_fit(folder: Path) -> tuple[Path, Run]:
    runs = find_runs([folder])
    protected = {path: run for path, run in runs.items() if run.method.name != BASELINE} or runs
    fits = {
        (run.backbone.key, run.method.key, file_digest(path / FITTED_FILE)): path
        for path, run in protected.items()
    }
    if len(fits) > 1:
        names = first_few(path.name for path in fits.values())
        raise UnlearnbenchError(f"{folder} holds {len(fits)} fitted methods. Name one of them: {names}.")
    (path,) = fits.values()
    return path / FITTED_FILE, runs[path]


def _require_same_weights(configured: Configured[Any], recorded: PluginRecord) -> None:
    """With other weights the protection would fail without a sign."""
    if sorted(configured.record.weights.values()) != sorted(recorded.weights.values()):
        raise UnlearnbenchError(
            f"The weights of {recorded.name} are not those that this run was fitted with. "
            "Point its `weights` setting at the original files, or fit again."
        )
