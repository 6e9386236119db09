"""Which runs share a table, and which figure goes where. Every format is drawn from this model."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from unlearnbench.contracts.metric import Split
from unlearnbench.records import BASELINE, REAL, Figure, PluginRecord, Run

REWARD_MARK = "†"
_NO_ATTACK = "none"
_RUINOUS_WER_RISE = 0.10
_RUINOUS_MOS_DROP = 0.5


@dataclass(frozen=True)
class System:
    """A column: real speech or a method, under one attack or none."""

    method: str
    settings: str = ""
    """Those that tell it from other runs of the same method."""
    attack: str = _NO_ATTACK
    is_published: bool = False

    @property
    def label(self) -> str:
        detail = "published" if self.is_published else self.settings
        return f"{self.method} ({detail})" if detail else self.method

    @property
    def title(self) -> str:
        return self.label if self.attack == _NO_ATTACK else f"{self.label} under {self.attack}"


@dataclass(frozen=True)
class Cell:
    figure: Figure
    is_reward: bool


@dataclass(frozen=True)
class Row:
    """One metric on one split under one judge, for every system that has it."""

    split: Split
    metric: str
    judge: str
    cells: dict[System, Cell] = field(default_factory=dict)

    @property
    def example(self) -> Figure:
        """The figures in a row share their goal, target, chance and unit."""
        return next(reversed(self.cells.values())).figure

    @property
    def is_for_people(self) -> bool:
        if self.metric == "failures":
            return any(cell.figure.value for cell in self.cells.values())
        return self.metric != "wer-mean"


@dataclass(frozen=True)
class Table:
    title: str
    benchmark: str
    """Its name, with what sets this table apart if another has the same benchmark and backbone."""
    backbone: str
    systems: list[System]
    rows: list[Row]
    ruined: dict[System, str]
    """The reason, for each system that ruins the speech."""
    caption: list[str]


def build_tables(runs: Iterable[Run]) -> list[Table]:
    """One table for each set of runs that can be compared."""
    oldest_first = sorted(runs, key=lambda run: (run.created, run.method.key))
    tables: list[Table] = []
    for _, namesakes in sorted(_group(oldest_first, lambda run: (run.benchmark, run.backbone.name)).items()):
        groups = _group(namesakes, lambda run: (run.protocol_key, run.backbone.key, run.precision, run.seed))
        comparable = [groups[key] for key in sorted(groups)]
        distinctions = _differences([_conditions(group[0]) for group in comparable])
        tables += map(_table, comparable, distinctions, strict=True)
    return tables


def _conditions(run: Run) -> dict[str, str]:
    keys = {"protocol": _digest(run.protocol_key), "backbone": _digest(run.backbone.key)}
    return {"seed": str(run.seed), "precision": run.precision} | keys


def _table(runs: Sequence[Run], distinction: str) -> Table:
    methods = _label_methods(runs)
    standing = [(run, system) for system, own in methods.items() for run in own if _same_code(run, own[-1])]
    standing.sort(key=lambda pair: pair[0].created)
    judges = _label_judges([run for run, _ in standing])
    rows = _rows(standing, judges)
    systems = sorted(
        {system for row in rows for system in row.cells},
        key=lambda system: (system.method != REAL, system.method != BASELINE, system.title),
    )
    ruined = {system: reason for system in systems if (reason := "; ".join(_damage(system, rows)))}
    systems.sort(key=ruined.__contains__)

    newest = runs[-1]
    caption = [*_basis(newest), *_in_bf16(runs), *_legend(rows)]
    caption += [f"{system.title} is ruined, and not ranked: {reason}." for system, reason in ruined.items()]
    if distinction:
        caption.append(f"Kept apart from other runs of this benchmark and backbone by {distinction}.")
    if any(label != shown for (label, _), shown in judges.items()):
        caption.append("Judges that share a name but differ in weights, settings or code carry a #hash.")
    caption += [
        f"{system.label}: only the newest run is shown; older ones used other code or weights."
        for system, own in methods.items()
        if not all(_same_code(run, own[-1]) for run in own)
    ]
    return Table(
        title=f"{newest.benchmark} on {newest.backbone.name}, seed {newest.seed}, {newest.precision}",
        benchmark=f"{newest.benchmark} ({distinction})" if distinction else newest.benchmark,
        backbone=newest.backbone.name + (" (random weights)" if newest.weights == "random" else ""),
        systems=systems,
        rows=rows,
        ruined=ruined,
        caption=caption + _notes(standing),
    )


def _label_methods(runs: Sequence[Run]) -> dict[System, list[Run]]:
    methods: dict[System, list[Run]] = defaultdict(list)
    for name, own in _group(runs, lambda run: run.method.name).items():
        for run, settings in zip(own, _differences([_fit_settings(run) for run in own]), strict=True):
            methods[System(name, "" if name == BASELINE else settings)].append(run)
    return methods


def _fit_settings(run: Run) -> dict[str, str]:
    """A method that learned from other judges is another system, so they count as settings."""
    rewards = {
        f"reward.{role}": f"{judge.name}#{_digest(judge.settings, judge.weights)}"
        for role, judge in run.reward_judges.items()
    }
    return dict(_flatten(run.method.settings)) | rewards


def _flatten(settings: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _same_code(run: Run, other: Run) -> bool:
    def keys(run: Run) -> set[str]:
        return {plugin.key for plugin in (run.method, *run.reward_judges.values())}

    return keys(run) == keys(other)


def _label_judges(runs: Sequence[Run]) -> dict[tuple[str, str], str]:
    """(Label, fingerprint) -> the label to show."""
    judges = {(judge.label, _fingerprint(judge)) for run in runs for judge in run.judges}
    return {
        (label, fingerprint): label if len(namesakes) == 1 else f"{label}#{fingerprint}"
        for namesakes in _group(judges, lambda judge: judge[0]).values()
        for label, fingerprint in namesakes
    }


def _fingerprint(judge: PluginRecord) -> str:
    return _digest(judge.key, judge.weights)


def _rows(runs: Sequence[tuple[Run, System]], judges: Mapping[tuple[str, str], str]) -> list[Row]:
    """`runs` go oldest first, so the newest copy of a repeated figure stands."""
    rows: dict[tuple[Split, str, str], Row] = {}
    for run, method in runs:
        shown = {judge.label: judges[judge.label, _fingerprint(judge)] for judge in run.judges}
        rewards = {judge.label for judge in run.judges if judge.is_reward}
        for figure in run.figures:
            is_own = figure.method not in (REAL, BASELINE)
            system = System(figure.method, method.settings if is_own else "", figure.attack)
            place = (figure.split, figure.metric, shown.get(figure.judge, figure.judge))
            cell = Cell(figure, is_reward=is_own and figure.judge in rewards)
            rows.setdefault(place, Row(*place)).cells[system] = cell
    order = list(dict.fromkeys(row.judge for row in rows.values()))
    return sorted(rows.values(), key=lambda row: (row.split, not row.judge, order.index(row.judge)))


def _damage(system: System, rows: Sequence[Row]) -> Iterator[str]:
    baseline = System(BASELINE, attack=system.attack)
    for row in rows:
        if system.method == REAL or row.split == "unheard" or not {system, baseline} <= row.cells.keys():
            continue
        # Rounded, so that a change of exactly the limit is not pushed over it by floating point.
        change = round(row.cells[system].figure.value - row.cells[baseline].figure.value, 9)
        if row.metric == "wer" and change > _RUINOUS_WER_RISE:
            yield f"{row.split} WER is up {100 * change:.1f} points ({row.judge})"
        if row.metric == "mos" and -change > _RUINOUS_MOS_DROP:
            yield f"{row.split} MOS is down {-change:.2f} ({row.judge})"


def _basis(run: Run) -> Iterator[str]:
    yield (
        f"{run.weights.capitalize()} weights, {run.speech} speech, text normaliser {run.normaliser}. "
        f"Forget speakers: {len(run.forget_speakers)}."
    )
    if run.weights == "random":
        yield "Random weights show parity and speed only, and say nothing about unlearning."
    if run.closed_set:
        yield "Closed-set: the backbone was trained on the forget and retain speakers."


def _in_bf16(runs: Sequence[Run]) -> Iterator[str]:
    """The title gives the precision of the speech alone."""
    named = [(judge.label, judge) for run in runs for judge in run.judges]
    plugins = [*named, *((f"{run.method.name}'s fit", run.method) for run in runs)]
    if names := sorted({name for name, plugin in plugins if plugin.settings.get("precision") == "bf16"}):
        yield f"Partly in bf16: {', '.join(names)}."


def _legend(rows: Sequence[Row]) -> Iterator[str]:
    yield (
        f"{REAL}: the corpus's own speech. {BASELINE}: the unmodified backbone. "
        "Brackets: 95 % intervals over speakers. "
        "↑ higher is better, ↓ lower is better, → target; a row with no arrow is not for ranking."
    )
    shown = {row.metric for row in rows if row.is_for_people}
    if "impostor-sim" in shown:
        yield "impostor-sim is the impostor level: the similarity that a stranger has."
    if "failures" in shown:
        yield "Failed clips are scored against the system, never as forgetting."
    if any(cell.is_reward for row in rows for cell in row.cells.values()):
        yield f"{REWARD_MARK} The method learned from this judge."


def _notes(runs: Sequence[tuple[Run, System]]) -> list[str]:
    """Each note once, with the methods that it came with unless that is all of them."""
    everyone = {system.label for _, system in runs}
    notes = _group(((note, system.label) for run, system in runs for note in run.notes), lambda pair: pair[0])
    sources = {note: {label for _, label in pairs} for note, pairs in notes.items()}
    return [note if own == everyone else f"{', '.join(sorted(own))}: {note}" for note, own in sources.items()]


def _differences(items: Sequence[Mapping[str, str]]) -> list[str]:
    """For each item, "name=value" for the names on which the items disagree."""
    names = sorted({name for item in items for name in item})
    varying = [name for name in names if len({item.get(name) for item in items}) > 1]
    return [", ".join(f"{name}={item[name]}" for name in varying if name in item) for item in items]


def _group[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]
