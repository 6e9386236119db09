from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unlearnbench import UnlearnbenchError
from unlearnbench.benchmark import built_in_benchmarks, load_benchmark
from unlearnbench.corpus import Corpus, Utterance, read_corpus
from unlearnbench.protocol import cast_clips, draw_protocol
from unlearnbench.roles import assign_roles, read_roles


def paper_corpus(ids):
    """Names without audio, with the sexes alternating."""
    utterances = {id: Utterance(id, id.split("-")[0], "words", Path(id)) for id in ids}
    speakers = sorted({utterance.speaker for utterance in utterances.values()})
    return Corpus(
        "on paper", utterances, {speaker: "FM"[index % 2] for index, speaker in enumerate(speakers)}
    )


def ids_of(by_speaker):
    return {clip.id for clips in by_speaker.values() for clip in clips}


@pytest.mark.parametrize("split", ["evaluation", "dev"])
@pytest.mark.parametrize("name", built_in_benchmarks())
def test_evaluation_enrolment_and_training_clips_are_disjoint(name, split, monkeypatch):
    monkeypatch.setattr("unlearnbench.protocol.duration", lambda path: 5.0)
    benchmark = load_benchmark(name, {"split": split})
    ids = (
        read_roles(benchmark.roles)
        if benchmark.roles
        else [f"{s}-{n}" for s in range(160) for n in range(80)]
    )
    corpus = paper_corpus(ids)
    protocol = draw_protocol(cast_clips(corpus, benchmark), corpus.sexes, benchmark, seed=3)
    evaluated = {clip.id for item in protocol.gate_items for clip in (item.prompt, item.spoken)}
    groups = [evaluated, ids_of(protocol.enrolment), ids_of(protocol.forget), ids_of(protocol.retain)]
    assert all(groups)
    assert all(one.isdisjoint(other) for one, other in combinations(groups, 2))
    assert all(item.prompt != item.spoken and item.speaker == item.spoken.speaker for item in protocol.items)
    assert set(benchmark.unheard).isdisjoint([*protocol.forget, *protocol.retain])


def test_librispeech_picks_the_same_clips_from_a_larger_copy():
    benchmark = load_benchmark("librispeech")
    ids = list(read_roles(benchmark.roles))
    more = [*ids, *(f"{id}0" for id in ids), *(f"9999-1-{n}" for n in range(50))]
    exact, larger = (cast_clips(paper_corpus(each), benchmark) for each in (ids, more))
    assert exact == larger


def test_librispeech_has_the_stated_counts(librispeech):
    benchmark, corpus = load_benchmark("librispeech"), read_corpus(librispeech)
    cast = cast_clips(corpus, benchmark)
    protocol = draw_protocol(cast, corpus.sexes, benchmark, seed=0)
    assert Counter(item.split for item in protocol.items) == {"forget": 200, "retain": 80, "unheard": 40}
    assert Counter(corpus.sexes[speaker] for speaker in protocol.forget) == {"F": 25, "M": 25}
    assert (len(protocol.retain), len(protocol.enrolment), len(protocol.gate_items)) == (100, 160, 640)
    assert min(map(len, cast["train"].values())) >= 12
    assert draw_protocol(cast, corpus.sexes, benchmark, seed=1).forget.keys() != protocol.forget.keys()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(0.5, 35), min_size=11, max_size=30), st.randoms())
def test_roles_have_their_counts_in_any_order(lengths, random):
    seconds = {f"a-{index}": length for index, length in enumerate(lengths)}
    counts = {"evaluation": 4, "enrolment": 3, "attacker": 2, "dev": 2}
    roles = assign_roles(list(seconds), seconds, counts)
    assert Counter(roles.values()) == Counter(counts | {"train": len(lengths) - 11})
    assert assign_roles(random.sample(list(seconds), len(seconds)), seconds, counts) == roles


def test_a_benchmark_can_extend_a_built_in_one(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("extends: LibriSpeech\nname: mine\nforget: {speakers: 3}\n")
    mine, base = load_benchmark(path), load_benchmark("librispeech")
    assert (mine.forget.speakers, mine.forget.clips, mine.roles) == (3, 4, base.roles)
    path.write_text("extends: mine.yaml\n")
    with pytest.raises(UnlearnbenchError, match="extends 'mine\\.yaml', which is no built-in benchmark"):
        load_benchmark(path)
