"""Turn a request into plugins and checked speech. Every mistake in the request surfaces here, early."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unlearnbench.benchmark import Benchmark, load_benchmark
from unlearnbench.configured import AnyBackbone, AnyJudge, AnyMethod, Builder, role_of
from unlearnbench.contracts.method import Role
from unlearnbench.contracts.metric import Metric
from unlearnbench.corpus import Corpus, read_corpus
from unlearnbench.downloads import download_corpus
from unlearnbench.errors import UnlearnbenchError, first_few
from unlearnbench.forecast import describe_downloads
from unlearnbench.inspection import checked_recordings
from unlearnbench.overrides import Tree, choices, merged, nested
from unlearnbench.progress import Progress
from unlearnbench.protocol import Cast, cast_clips
from unlearnbench.records import BASELINE
from unlearnbench.registry import Kind
from unlearnbench.store import Recording, Store
from unlearnbench.synthetic_corpus import synthetic_corpus
from unlearnbench.weights import WeightsUnavailableError
from unlearnbench.words import normalise

_SECTIONS = ("method", "backbone", "benchmark", "judges", "rewards")
_UNHEARD = "The forget speakers are ones that the backbone never trained on."


@dataclass(frozen=True)
class Plan:
    """One backbone on one benchmark."""

    benchmark: Benchmark
    backbone: AnyBackbone
    baseline: AnyMethod
    methods: Sequence[AnyMethod]
    judges: Mapping[str, AnyJudge]
    rewards: Mapping[Role, AnyJudge]
    metrics: Mapping[str, Metric]
    sexes: Mapping[str, str]
    cast: Cast
    recordings: Mapping[str, Recording]
    notes: Sequence[str]


def sections(settings: Mapping[str, Any], allowed: Sequence[str] = _SECTIONS) -> dict[str, Tree]:
    tree = nested(settings)
    for section, values in tree.items():
        if section not in allowed or not isinstance(values, Mapping):
            raise UnlearnbenchError(
                f"Unknown setting '{section}': write SECTION.NAME=VALUE. {choices(section, allowed)}"
            )
    return {section: tree.get(section, {}) for section in allowed}


def benchmark_overrides(given: Mapping[str, Tree]) -> Tree:
    return merged(given["benchmark"], {key: given[key] for key in ("judges", "rewards") if given[key]})


def shares(builder: Builder, kind: Kind, names: Sequence[str], settings: Tree) -> dict[str, Tree]:
    """A setting goes to each plugin that has it. One that none has goes to all, to be refused by name."""
    fields = {}
    for name in dict.fromkeys(name.lower() for name in names):
        settings_type = getattr(builder.registry.load(kind, name), "settings_type", None)
        fields[name] = set(settings_type.model_fields) if settings_type else set()
    anyone = set().union(*fields.values())
    return {
        name: {key: value for key, value in settings.items() if key in known or key not in anyone}
        for name, known in fields.items()
    }


def make_plans(
    builder: Builder,
    methods: Sequence[str],
    backbones: Sequence[str],
    benchmark: str | Path | None,
    corpus: Path | None,
    settings: Mapping[str, Any],
    store: Store,
    progress: Progress,
) -> list[Plan]:
    given = sections(settings)
    overrides = benchmark_overrides(given)
    # Every run holds the baseline, so it needs no run of its own beside another method.
    named = [name for name in methods if name.lower() != BASELINE] or [BASELINE]
    method_settings = shares(builder, "method", named, given["method"])
    pending = []
    for name, values in shares(builder, "backbone", backbones, given["backbone"]).items():
        backbone = builder.backbone(name, values)
        definition = load_benchmark(benchmark or backbone.plugin.default_benchmark, overrides)
        pending.append(_prepare(builder, backbone, definition, method_settings, corpus, store, progress))
    return [finish() for finish in pending]


def checked_plugins(
    builder: Builder, backbone: AnyBackbone, benchmark: Benchmark, method_settings: Mapping[str, Tree]
) -> tuple[list[AnyMethod], dict[str, AnyJudge], dict[Role, AnyJudge], dict[str, Metric]]:
    """Methods, judges, reward judges and metrics, with no network loaded."""
    methods = [
        builder.method(name, merged(benchmark.method_settings(name, backbone.name), values))
        for name, values in method_settings.items()
    ]
    for method in methods:
        if obstacle := method.plugin.obstacle(backbone.plugin):
            raise UnlearnbenchError(f"The method {method.name} cannot run on {backbone.name}: {obstacle}.")
    judges = {
        name: builder.judge(choice, f"judges.{name}") for name, choice in benchmark.judges.items() if choice
    }
    metrics = {name: builder.registry.load("metric", name)() for name in benchmark.metrics}
    for name, metric in metrics.items():
        if metric.needs_features and "features" not in map(role_of, judges.values()):
            raise UnlearnbenchError(
                f"The metric {name} needs a feature judge, such as --set judges.features.plugin=wav2vec2."
            )
    return methods, judges, builder.rewards(dict(benchmark.rewards)), metrics


def _prepare(
    builder: Builder,
    backbone: AnyBackbone,
    benchmark: Benchmark,
    method_settings: Mapping[str, Tree],
    folder: Path | None,
    store: Store,
    progress: Progress,
) -> Callable[[], Plan]:
    """Do the quick checks now, and return the rest: downloads, and decoding the corpus."""
    methods, chosen, rewards, metrics = checked_plugins(builder, backbone, benchmark, method_settings)
    speaker = builder.backbone(benchmark.synthetic.backbone, {}) if benchmark.synthetic else None
    recorded = _recorded_corpus(benchmark, folder)
    recorded_cast = recorded and cast_clips(recorded, benchmark)

    def finish() -> Plan:
        progress.say(
            f"{backbone.name} on {benchmark.name}, {builder.device}. Its licence: {backbone.plugin.licence}"
        )
        used_rewards = [rewards[role] for method in methods for role in method.plugin.rewards]
        # `forget` knows the speakers by this judge.
        used_rewards += [rewards["speaker"] for method in methods if method.name != BASELINE]
        plugins = [configured.plugin for configured in (backbone, *methods, *used_rewards, *chosen.values())]
        for line in describe_downloads(plugins, () if recorded else benchmark.archives):
            progress.say(line)
        for configured in (backbone, *methods, *used_rewards):
            configured.plugin.weight_files()
        judges, notes = _judges_at_hand(chosen, benchmark, progress)
        if speaker:
            corpus = synthetic_corpus(benchmark, speaker, store, progress)
        else:
            corpus = recorded or read_corpus(
                *download_corpus(benchmark.archives, progress), subsets=benchmark.subsets
            )
        cast = recorded_cast or cast_clips(corpus, benchmark)
        if wordless := [
            c.id for clips in cast[benchmark.split].values() for c in clips if not normalise(c.text)
        ]:
            raise UnlearnbenchError(
                f"The texts of {first_few(wordless)} hold no words that a WER could count."
            )
        clips = (clip for speakers in cast.values() for clips in speakers.values() for clip in clips)
        recordings = checked_recordings(clips, store, progress)
        notes += [_UNHEARD] if benchmark.forget_unheard else []
        baseline = builder.method(BASELINE, {})
        return Plan(
            benchmark,
            backbone,
            baseline,
            methods,
            judges,
            rewards,
            metrics,
            corpus.sexes,
            cast,
            recordings,
            notes,
        )

    return finish


def _recorded_corpus(benchmark: Benchmark, folder: Path | None) -> Corpus | None:
    if benchmark.synthetic and folder:
        raise UnlearnbenchError(
            f"The benchmark {benchmark.name} makes its own speech, so it would ignore the corpus {folder}. "
            "Name a benchmark of recordings, such as --benchmark librispeech."
        )
    if not (folder or benchmark.synthetic or benchmark.archives):
        raise UnlearnbenchError(f"The benchmark {benchmark.name} needs a corpus: pass --corpus FOLDER.")
    return read_corpus(folder, subsets=benchmark.subsets) if folder else None


def _judges_at_hand(
    chosen: Mapping[str, AnyJudge], benchmark: Benchmark, progress: Progress
) -> tuple[dict[str, AnyJudge], list[str]]:
    judges: dict[str, AnyJudge] = {}
    notes = []
    for name, judge in chosen.items():
        try:
            judge.plugin.weight_files()
        except WeightsUnavailableError as error:
            choice = benchmark.judges[name]
            # Weights that the user named are never silently done without.
            if not (choice and choice.optional) or choice.model_extra:
                raise
            notes.append(f"The judge {name} is left out: the hub did not give its weights.")
            progress.say(f"{notes[-1]} To use it, pass --set judges.{name}.weights=FOLDER. ({error})")
            continue
        if judges.setdefault(judge.plugin.label, judge) is not judge:
            raise UnlearnbenchError(f"Two judges of {benchmark.name} have the label {judge.plugin.label}.")
    if missing := {"speaker", "recogniser", "quality"} - {role_of(judge) for judge in judges.values()}:
        raise UnlearnbenchError(
            f"The benchmark {benchmark.name} has no {' or '.join(sorted(missing))} judge."
        )
    return judges, notes
