"""A benchmark's definition: a YAML file that names the speech, the counts, the judges and the metrics."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue, NonNegativeInt, PositiveInt

from unlearnbench.contracts.plugin import Settings, Share
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.overrides import Tree, choices, merged, validated
from unlearnbench.yaml_files import built_in, read_definition

_PACKAGE = "unlearnbench_protocols"
_FILE_KEYS = ("roles", "texts")


class JudgeChoice(Settings):
    """A judge plugin; any further key is one of its settings."""

    model_config = ConfigDict(extra="allow")
    plugin: str
    optional: bool = False
    """Leave the judge out, with a note, if the hub will not give its weights."""


class Rewards(Settings):
    speaker: JudgeChoice
    recogniser: JudgeChoice
    quality: JudgeChoice


class ClipCounts(Settings):
    """Clips a speaker, by role. `train` is the least that a speaker must have left over."""

    evaluation: Annotated[int, Field(ge=2)] = 4
    enrolment: PositiveInt = 3
    attacker: NonNegativeInt = 2
    dev: Annotated[int, Field(ge=2)] = 2
    train: PositiveInt = 12


class Sample(Settings):
    speakers: PositiveInt
    clips: PositiveInt


class Synthetic(Settings):
    """In place of a corpus: speech from this many of a backbone's built-in voices."""

    backbone: str
    speakers: PositiveInt


class Archive(Settings):
    url: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    gigabytes: Annotated[float, Field(ge=0)]


class SelfCheck(Settings):
    """What the judges and the unmodified backbone must reach, among all speakers, for a run to go on."""

    real_identified: Share = 0.8
    clones_identified: Share = 0.3
    wer: Annotated[float, Field(ge=0)] = 0.25


class Benchmark(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,63}$")]
    summary: str = ""
    subsets: tuple[str, ...] = ()
    """If any are named, only clips under folders of these names are used, and each must be there."""
    archives: tuple[Archive, ...] = ()
    """Downloaded when no corpus is given."""
    synthetic: Synthetic | None = None
    texts: Path | None = None
    """What the synthetic speakers say, a sentence a line."""
    roles: Path | None = None
    """Fixes the clips and their roles by id. Without it, `clips` assigns roles in any corpus."""
    clips: ClipCounts = ClipCounts()
    clip_seconds: tuple[float, float] | None = None
    max_train_clips: PositiveInt | None = None
    """Without `roles`: the shortest and longest clip to use, and the most training clips a speaker."""
    unheard: tuple[str, ...] = ()
    """Speakers kept out of all training, and evaluated as their own split."""
    forget_unheard: bool = False
    """Draw the forget speakers from `unheard`, not from those that the backbone knows."""
    sequential: bool = False
    """The forget speakers opt out one at a time, and all so far are scored after each."""
    forget: Sample
    retain: Sample
    galleries: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1)]
    prompt_seconds: Annotated[float, Field(ge=1, le=30)] = 3.0
    split: Literal["evaluation", "dev"] = "evaluation"
    judges: dict[str, JudgeChoice | None]
    """By a name of the benchmark's choosing; null removes one."""
    rewards: Rewards
    metrics: tuple[str, ...]
    methods: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """Under `method` or `method@backbone`, settings that replace a method's defaults here."""
    update_cost: bool = False
    """Also measure what each method spends to forget one more speaker."""
    self_check: SelfCheck = SelfCheck()

    def method_settings(self, method: str, backbone: str) -> Tree:
        return merged(self.methods.get(method, {}), self.methods.get(f"{method}@{backbone}", {}))


def built_in_benchmarks() -> dict[str, Path]:
    return built_in(_PACKAGE)


def load_benchmark(name_or_file: str | Path, overrides: Tree | None = None) -> Benchmark:
    path, content = _definition(name_or_file)
    return validated(Benchmark, merged(content, overrides or {}), "benchmark", f"the benchmark {path.name}")


def _definition(name_or_file: str | Path) -> tuple[Path, Tree]:
    known = built_in_benchmarks()
    path, content = read_definition("benchmark", name_or_file, known)
    for key in _FILE_KEYS:
        if isinstance(name := content.get(key), str):
            # A copy of a built-in benchmark still finds the built-in's data files.
            beside, shipped = path.parent / name, Path(str(files(_PACKAGE) / name))
            content[key] = shipped if shipped.exists() and not beside.exists() else beside
    if "extends" not in content:
        return path, content
    if (base := str(content.pop("extends")).lower()) not in known:
        raise UnlearnbenchError(
            f"{path} extends '{base}', which is no built-in benchmark. {choices(base, known)}"
        )
    return path, merged(_definition(base)[1], content)
