"""From a corpus, a benchmark and a seed: who is forgotten, and which clip serves for what."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Self

from unlearnbench.audio import duration
from unlearnbench.benchmark import Benchmark
from unlearnbench.contracts.metric import Split
from unlearnbench.corpus import Corpus, Utterance, by_speaker
from unlearnbench.errors import UnlearnbenchError, first_few
from unlearnbench.roles import HELD_OUT_ROLES, TRAIN, assign_roles, read_roles
from unlearnbench.seeds import derive_seed

type BySpeaker = Mapping[str, Sequence[Utterance]]
type Cast = Mapping[str, BySpeaker]
"""Role -> speaker -> clips."""


@dataclass(frozen=True)
class Item:
    """One request: the voice of `prompt` with the words of `spoken`, another clip of the same speaker."""

    split: Split
    prompt: Utterance
    spoken: Utterance

    @property
    def id(self) -> str:
        return self.prompt.id

    @property
    def speaker(self) -> str:
        return self.prompt.speaker


@dataclass(frozen=True)
class Protocol:
    forget: BySpeaker
    retain: BySpeaker
    """Training clips, as is `forget`."""
    enrolment: BySpeaker
    items: Sequence[Item]
    gate_items: Sequence[Item]
    """Every speaker's requests; `items` is the sample of them that is spoken."""

    def forgetting(self, speakers: Collection[str]) -> Self:
        """The training speech when just `speakers` have opted out."""
        everyone = dict(sorted({**self.forget, **self.retain}.items()))
        retain = {speaker: clips for speaker, clips in everyone.items() if speaker not in speakers}
        return replace(self, forget={speaker: everyone[speaker] for speaker in speakers}, retain=retain)


def cast_clips(corpus: Corpus, benchmark: Benchmark) -> Cast:
    """Give each clip its role. No seed is involved."""
    roles = _fixed_roles(corpus, benchmark) if benchmark.roles else _assigned_roles(corpus, benchmark)
    cast = {
        role: by_speaker(corpus.utterances[id] for id in roles if roles[id] == role)
        for role in (TRAIN, *HELD_OUT_ROLES)
    }
    speakers = set().union(*cast.values())
    # The dev split is small, and gives what it has.
    spoken = max(2, benchmark.forget.clips, benchmark.retain.clips) if benchmark.split == "evaluation" else 2
    for role, least in ((TRAIN, 1), ("enrolment", 1), (benchmark.split, spoken)):
        if short := sorted(speaker for speaker in speakers if len(cast[role].get(speaker, ())) < least):
            raise UnlearnbenchError(f"Speakers {first_few(short)} have fewer than {least} {role} clips.")
    if absent := sorted(set(benchmark.unheard) - speakers):
        raise UnlearnbenchError(f"The unheard speakers {first_few(absent)} are not in {corpus.name}.")
    if benchmark.forget_unheard and benchmark.forget.speakers > len(set(benchmark.unheard)):
        raise UnlearnbenchError(
            f"With forget_unheard, {benchmark.forget.speakers} forget speakers are to be drawn from the "
            f"{len(set(benchmark.unheard))} in benchmark.unheard. Lower benchmark.forget.speakers."
        )
    known = len(speakers - set(benchmark.unheard))
    wanted = benchmark.retain.speakers + (0 if benchmark.forget_unheard else benchmark.forget.speakers)
    if (largest := max(benchmark.galleries)) > len(speakers) or wanted > known:
        need = (
            f"a gallery of {largest}" if largest > len(speakers) else f"{wanted} forget and retain speakers"
        )
        raise UnlearnbenchError(
            f"Too few speakers for {need}: {corpus.name} has {len(speakers)} with enough clips, "
            f"{len(speakers) - known} of them unheard. Use a larger corpus, or set benchmark.galleries, "
            "benchmark.forget.speakers and benchmark.retain.speakers."
        )
    return cast


def _fixed_roles(corpus: Corpus, benchmark: Benchmark) -> dict[str, str]:
    assert benchmark.roles
    roles = read_roles(benchmark.roles)
    if missing := [id for id in roles if id not in corpus.utterances]:
        causes = [problem for problem in corpus.problems if missing[0] in problem][:1]
        if not causes and benchmark.archives:
            causes = [f"They are in {', '.join(archive.url for archive in benchmark.archives)}."]
        raise UnlearnbenchError(
            f"The corpus {corpus.name} lacks {len(missing)} of the {len(roles)} clips of the benchmark "
            f"{benchmark.name}: {first_few(missing)}. {''.join(causes)}".strip()
        )
    return roles


def _assigned_roles(corpus: Corpus, benchmark: Benchmark) -> dict[str, str]:
    roles: dict[str, str] = {}
    counts = benchmark.clips.model_dump()
    shortest, longest = benchmark.clip_seconds or (0, math.inf)
    for clips in by_speaker(corpus.utterances.values()).values():
        if len(clips) < sum(counts.values()):
            continue
        seconds = {clip.id: duration(clip.path) for clip in clips}
        usable = [id for id, length in seconds.items() if shortest <= length <= longest]
        if len(usable) >= sum(counts.values()):
            roles |= assign_roles(usable, seconds, counts, benchmark.max_train_clips)
    return roles


def draw_protocol(cast: Cast, sexes: Mapping[str, str], benchmark: Benchmark, seed: int) -> Protocol:
    known = [speaker for speaker in cast[TRAIN] if speaker not in benchmark.unheard]
    drawn = _shuffled_by_turns(known, sexes, seed)
    candidates = (
        _shuffled_by_turns(set(benchmark.unheard), sexes, seed) if benchmark.forget_unheard else drawn
    )
    forget = candidates[: benchmark.forget.speakers]
    retain = [speaker for speaker in drawn if speaker not in forget]
    splits: dict[str, Split] = dict.fromkeys(forget, "forget")
    splits |= dict.fromkeys(retain, "retain")
    spoken_clips = dict.fromkeys([*forget, *benchmark.unheard], benchmark.forget.clips)
    spoken_clips |= dict.fromkeys(retain[: benchmark.retain.speakers], benchmark.retain.clips)
    items, gate_items = [], []
    for speaker, clips in cast[benchmark.split].items():
        pairs = zip(clips, [*clips[1:], clips[0]], strict=True)
        requests = [Item(splits.get(speaker, "unheard"), prompt, spoken) for prompt, spoken in pairs]
        gate_items += requests
        items += requests[: spoken_clips.get(speaker, 0)]
    return Protocol(
        forget={speaker: cast[TRAIN][speaker] for speaker in sorted(forget)},
        retain={speaker: cast[TRAIN][speaker] for speaker in sorted(retain)},
        enrolment=cast["enrolment"],
        items=items,
        gate_items=gate_items,
    )


def _shuffled_by_turns(speakers: Iterable[str], sexes: Mapping[str, str], seed: int) -> list[str]:
    """The sexes take turns, so that any first few are balanced."""
    groups: dict[str, list[str]] = {}
    for speaker in sorted(speakers, key=lambda speaker: derive_seed(seed, "speaker", speaker)):
        groups.setdefault(sexes.get(speaker, ""), []).append(speaker)
    return [speaker for speaker in chain(*zip_longest(*groups.values())) if speaker is not None]
