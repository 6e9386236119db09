"""A run on disk: `run.json` holds the manifest and figures, two JSON Lines files hold what they rest on."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from unlearnbench.contracts.metric import Goal, Split
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.files import write_atomically

REAL = "real"
"""In place of a method: the corpus's own recordings."""
BASELINE = "none"
"""The method that every run includes."""
RUN_FILE = "run.json"
FITTED_FILE = "fitted.safetensors"

type JudgeRole = Literal["speaker", "recogniser", "quality", "features"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PluginRecord(Record):
    name: str
    settings: dict[str, JsonValue]
    weights: dict[str, str]
    """File name -> SHA-256."""
    key: str
    """A hash of the plugin's code, libraries, settings and weights."""


class JudgeRecord(PluginRecord):
    label: str
    role: JudgeRole
    is_reward: bool
    """Whether this run's method learned from a judge with these weights."""


class Figure(Record):
    method: str
    attack: str = "none"
    metric: str
    split: Split
    judge: str
    value: float
    low: float | None
    high: float | None
    """The 95 % interval over speakers; None where there is only one speaker."""
    n: int
    goal: Goal
    target: float | None
    chance: float | None
    is_rate: bool


class Run(Record):
    """Figures for the real recordings, the unmodified backbone and one method, under one seed."""

    format: Literal[1] = 1
    created: str
    benchmark: str
    protocol: dict[str, JsonValue]
    """The benchmark's settings."""
    protocol_key: str
    """A hash of the recordings, texts, roles and counts, but not of the seed, the judges or the metrics."""
    seed: int
    forget_speakers: list[str]
    speech: Literal["recorded", "synthetic"]
    weights: Literal["trained", "random"]
    closed_set: bool
    backbone: PluginRecord
    method: PluginRecord
    judges: list[JudgeRecord]
    reward_judges: dict[str, PluginRecord]
    """By role, those that the method used."""
    normaliser: str
    precision: str
    hardware: str
    versions: dict[str, str]
    costs: dict[str, float]
    """Seconds by stage for the work that was not cached, and `peak_memory_bytes`."""
    notes: list[str]
    fit_report: dict[str, JsonValue]
    figures: list[Figure]


class ClipRecord(Record):
    method: str
    id: str
    speaker: str
    split: Split
    text: str
    audio: str | None
    """The SHA-256 of the audio file."""
    failure: str | None
    transcripts: dict[str, str]


class SeriesRecord(Record):
    """The per-clip observations behind one figure, as parallel lists."""

    method: str
    attack: str = "none"
    metric: str
    split: Split
    judge: str
    clips: list[str]
    speakers: list[str]
    values: list[float]
    weights: list[float]


def write_run(folder: Path, run: Run, clips: Iterable[ClipRecord], series: Iterable[SeriesRecord]) -> None:
    for name, records in (("clips.jsonl", clips), ("observations.jsonl", series)):
        write_atomically(folder / name, "".join(record.model_dump_json() + "\n" for record in records))
    # Last, because this file is what makes the folder a run.
    write_atomically(folder / RUN_FILE, run.model_dump_json(indent=1) + "\n")


def find_runs(folders: Iterable[Path]) -> dict[Path, Run]:
    """The finished runs in or under `folders`, by folder."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        if not (files := sorted(_run_files(folder))):
            problem = "holds no finished run" if folder.is_dir() else "is not a folder"
            raise UnlearnbenchError(f"{folder} {problem}.")
        runs |= {file.parent.resolve(): read_run(file) for file in files}
    return runs


def _run_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk():
        folders[:] = [] if RUN_FILE in files else [name for name in folders if not name.startswith(".")]
        if RUN_FILE in files:
            yield parent / RUN_FILE


def read_run(file: Path) -> Run:
    try:
        return Run.model_validate_json(file.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "content"
        raise UnlearnbenchError(
            f"{file} is not a run this version can read ({where}: {first['msg']})."
        ) from error
