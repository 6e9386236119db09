"""A finished run's method, opened for use outside a benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unlearnbench.benchmark import Benchmark, Rewards
from unlearnbench.configured import AnyBackbone, AnyJudge, AnyMethod, Builder, Configured
from unlearnbench.contracts.judge import Recogniser
from unlearnbench.contracts.method import Role
from unlearnbench.errors import UnlearnbenchError, first_few
from unlearnbench.keys import file_digest
from unlearnbench.overrides import Tree, merged, validated
from unlearnbench.prompts import Prompter
from unlearnbench.records import BASELINE, FITTED_FILE, PluginRecord, Run, find_runs

UPDATED_FILE = "updated.safetensors"
"""The fitted method after later opt-outs, with its roster as metadata."""
SECTIONS = ("backbone", "rewards")


@dataclass(frozen=True)
class FittedRun:
    folder: Path
    seed: int
    benchmark: Benchmark
    backbone: AnyBackbone
    rewards: Mapping[Role, AnyJudge]
    method: AnyMethod


def current_file(folder: Path) -> Path:
    return folder / (UPDATED_FILE if (folder / UPDATED_FILE).exists() else FITTED_FILE)


def open_run(builder: Builder, folder: Path, backbone: str | None, given: Mapping[str, Tree]) -> FittedRun:
    own_folder, run = _only_fit(folder)
    if backbone and backbone.lower() != run.backbone.name:
        raise UnlearnbenchError(f"{folder} was fitted on {run.backbone.name}, not on {backbone}.")
    benchmark = Benchmark.model_validate(run.protocol)
    model = builder.backbone(run.backbone.name, merged(run.backbone.settings, given["backbone"]))
    rewards = rewards_of(builder, benchmark, given)
    require_same_weights(model, run.backbone)
    for role, judge in rewards.items():
        if role in run.reward_judges:
            require_same_weights(judge, run.reward_judges[role])
    method = builder.method(run.method.name, run.method.settings)
    if method.plugin.is_oracle:
        raise UnlearnbenchError(
            f"{folder} holds an oracle: it must be told who is speaking, so it would not protect a prompt."
        )
    return FittedRun(own_folder, run.seed, benchmark, model, rewards, method)


def prompter_of(builder: Builder, benchmark: Benchmark, model: AnyBackbone) -> Prompter:
    judges = (
        builder.judge(choice, f"judges.{name}").plugin for name, choice in benchmark.judges.items() if choice
    )
    listener = (
        next(judge for judge in judges if isinstance(judge, Recogniser))
        if model.plugin.needs_transcript
        else None
    )
    return Prompter(benchmark.prompt_seconds, listener)


def rewards_of(builder: Builder, benchmark: Benchmark, given: Mapping[str, Tree]) -> dict[Role, AnyJudge]:
    choices = validated(
        Rewards, merged(benchmark.rewards.model_dump(), given["rewards"]), "rewards", "the run"
    )
    return builder.rewards(dict(choices))


def _only_fit(folder: Path) -> tuple[Path, Run]:
    runs = find_runs([folder])
    protected = {path: run for path, run in runs.items() if run.method.name != BASELINE} or runs
    fits = {
        (run.backbone.key, run.method.key, file_digest(current_file(path))): path
        for path, run in protected.items()
    }
    if len(fits) > 1:
        names = first_few(path.name for path in fits.values())
        raise UnlearnbenchError(f"{folder} holds {len(fits)} fitted methods. Name one of them: {names}.")
    (path,) = fits.values()
    return path, runs[path]


def require_same_weights(configured: Configured[Any], recorded: PluginRecord) -> None:
    """With other weights the protection would fail without a sign."""
    if sorted(configured.record.weights.values()) != sorted(recorded.weights.values()):
        raise UnlearnbenchError(
            f"The weights of {recorded.name} are not those that this run was fitted with. "
            "Point its `weights` setting at the original files, or fit again."
        )
