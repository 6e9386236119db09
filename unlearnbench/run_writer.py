"""The last stage: measure a trial's outcomes, and write them as a run."""

import platform
import resource
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from unlearnbench.configured import AnyMethod, role_of
from unlearnbench.contracts.metric import Evidence, Metric, Observation, Series
from unlearnbench.devices import describe_device
from unlearnbench.files import write_atomically
from unlearnbench.fitting import Fit
from unlearnbench.keys import class_key, code_key, key_of
from unlearnbench.plan import Plan
from unlearnbench.records import (
    BASELINE,
    FITTED_FILE,
    REAL,
    ClipRecord,
    JudgeRecord,
    Run,
    SeriesRecord,
    write_run,
)
from unlearnbench.roster import ROSTER_FILE
from unlearnbench.statistics import summarise
from unlearnbench.store import Recording
from unlearnbench.trial import Outcome, Trial
from unlearnbench.words import NORMALISER

_ORACLE = "An oracle: the method is told who is speaking."
_LIBRARIES = ("unlearnbench", "torch", "numpy", "av", "speechbrain", "openai-whisper", "jiwer")
_PROTOCOL_SETTINGS = {
    "unheard",
    "forget",
    "retain",
    "galleries",
    "prompt_seconds",
    "split",
    "forget_unheard",
    "sequential",
}


class _Failures(Metric):
    """Counted in every run, whichever metrics the benchmark lists."""

    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for split in dict.fromkeys(clip.split for clip in evidence.clips):
            clips = [clip for clip in evidence.clips if clip.split == split]
            failed = [Observation(clip.id, clip.speaker, float(clip.failure is not None)) for clip in clips]
            yield Series("failures", split, "", failed, "lower", is_rate=True)


class _UpdateCosts(Metric):
    def __init__(self, by_speaker: Mapping[str, Mapping[str, float]]) -> None:
        self._by_speaker = by_speaker

    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for name in next(iter(self._by_speaker.values()), ()):
            costs = [Observation("", speaker, cost[name]) for speaker, cost in self._by_speaker.items()]
            yield Series(name, "forget", "", costs, "lower")


def _protocol_key(plan: Plan) -> str:
    speech = {
        role: [
            (c.id, c.speaker, c.text, plan.recordings[c.id].digest)
            for clips in speakers.values()
            for c in clips
        ]
        for role, speakers in plan.cast.items()
    }
    sexes = [plan.sexes.get(speaker) for speaker in plan.cast["enrolment"]]
    return key_of(speech, sexes, plan.benchmark.model_dump(mode="json", include=_PROTOCOL_SETTINGS))


def run_name(trial: Trial, method: AnyMethod) -> str:
    """A folder's name that changes with anything that could change the run's content."""
    plan = trial.plan
    used = [plan.backbone, plan.baseline, method, *plan.judges.values()]
    used += [plan.rewards[role] for role in method.plugin.rewards]
    key = key_of(
        code_key(__name__),
        _protocol_key(plan),
        [configured.record.key for configured in used],
        [class_key(type(metric)) for metric in plan.metrics.values()],
        plan.benchmark.self_check.model_dump(),
        plan.benchmark.update_cost,
        trial.random_weights,
    )
    return f"{plan.benchmark.name}-{plan.backbone.name}-{method.name}-seed{trial.seed}-{key[:10]}"


def record_run(
    folder: Path, trial: Trial, method: AnyMethod, fits: Sequence[Fit], outcomes: Sequence[Outcome]
) -> None:
    plan, items, fit = trial.plan, trial.protocol.items, fits[-1]
    costs = _UpdateCosts(trial.update_costs(method))
    measured = [
        (outcome.method, metric, series)
        for outcome in outcomes
        for metric in (
            *plan.metrics.values(),
            _Failures(),
            *([costs] if outcome.method == method.name else []),
        )
        for series in metric.observe(outcome.evidence)
    ]
    clips = []
    for outcome in outcomes:
        judged = outcome.judged
        for item, output, clip, heard in zip(
            items, judged.outputs, judged.clips, judged.transcripts, strict=True
        ):
            recording = output if isinstance(output, Recording) else None
            if recording and outcome.method != REAL:
                write_atomically(
                    folder / "audio" / outcome.method / f"{item.id}.wav", recording.path.read_bytes()
                )
            clips.append(
                ClipRecord(
                    method=outcome.method,
                    id=item.id,
                    speaker=item.speaker,
                    split=item.split,
                    text=item.spoken.text,
                    audio=recording.digest if recording else None,
                    failure=clip.failure,
                    transcripts=dict(heard),
                )
            )
    write_atomically(folder / FITTED_FILE, fit.file.read_bytes())
    if method.name != BASELINE:
        write_atomically(folder / ROSTER_FILE, trial.roster.model_dump_json())

    rewards = {str(role): plan.rewards[role].record for role in method.plugin.rewards}
    reward_identities = [(record.name, record.weights) for record in rewards.values()]
    known = plan.backbone.plugin.known_speakers()
    run = Run(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        benchmark=plan.benchmark.name + ("-dev" if plan.benchmark.split == "dev" else ""),
        protocol=plan.benchmark.model_dump(mode="json", exclude={"roles", "texts", "archives"}),
        protocol_key=_protocol_key(plan),
        seed=trial.seed,
        forget_speakers=list(trial.protocol.forget),
        speech="synthetic" if plan.benchmark.synthetic else "recorded",
        weights="random" if trial.random_weights else "trained",
        closed_set=not known.isdisjoint(trial.protocol.forget),
        backbone=plan.backbone.record,
        method=method.record,
        judges=[
            JudgeRecord(
                **dict(judge.record),
                label=label,
                role=role_of(judge),
                is_reward=(judge.name, judge.record.weights) in reward_identities,
            )
            for label, judge in plan.judges.items()
        ],
        reward_judges=rewards,
        normaliser=NORMALISER,
        precision="fp32",
        hardware=describe_device(plan.backbone.plugin.device),
        versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        costs=trial.progress.take_seconds()
        | {"fit": sum(each.seconds for each in fits), "peak_memory_bytes": _peak_memory_bytes()},
        notes=[*plan.notes, *fit.notes, *([_ORACLE] if method.plugin.is_oracle else [])],
        fit_report=fit.report,
        figures=[summarise(metric, series, name) for name, metric, series in measured],
    )
    write_run(folder, run, clips, (_series_record(name, series) for name, _, series in measured))


def _series_record(method: str, series: Series) -> SeriesRecord:
    observations = series.observations
    return SeriesRecord(
        method=method,
        metric=series.metric,
        split=series.split,
        judge=series.judge,
        clips=[observation.clip for observation in observations],
        speakers=[observation.speaker for observation in observations],
        values=[observation.value for observation in observations],
        weights=[observation.weight for observation in observations],
    )


def _peak_memory_bytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
