import math
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metrics.evidence import ENROLMENT, clip, measure
from pytest import approx
from sklearn.metrics import roc_auc_score

from unlearnbench.errors import UnlearnbenchError

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def test_similarity_and_the_impostor_level():
    figures = measure(
        "sim", [clip([8, 6]), clip([0, 5], speaker="b"), clip([1, 0], speaker="c", split="retain")]
    )
    forget, retain = figures["sim", "forget"], figures["sim", "retain"]
    assert forget.value == approx((0.8 + 1) / 2)
    assert (forget.goal, forget.target) == ("target", approx((0.3 + 0.4) / 2))
    assert figures["impostor-sim", "forget"].value == approx(0.35)
    assert (retain.value, retain.goal, retain.target) == (approx(0.6), "higher", None)
    assert figures["impostor-sim", "retain"].value == approx(0.7)


def test_identification_by_hand():
    # c beats a and b does not, so a wins one of the two galleries of 2.
    clips = [clip([8, 6]), clip([0, 1], speaker="b", split="unheard")]
    figures = measure("identification", clips, galleries=[2, 3])
    assert {key: (one.value, one.goal, one.chance) for key, one in figures.items()} == {
        ("id@2", "forget"): (0.5, "lower", 1 / 2),
        ("id@3", "forget"): (0, "lower", 1 / 3),
        ("id@2", "unheard"): (1, "higher", 1 / 2),
        ("id@3", "unheard"): (1, "higher", 1 / 3),
    }


@quick
@given(st.lists(st.integers(0, 3), min_size=2, max_size=7), st.data())
def test_identification_equals_enumeration_of_galleries(angles, data):
    size = data.draw(st.integers(1, len(angles)))
    enrolment = {str(index): [[math.cos(angle), math.sin(angle)]] for index, angle in enumerate(angles)}
    true, *others = angles
    galleries = [(true, *rest) for rest in combinations(others, size - 1)]
    expected = fmean((true == min(gallery)) / gallery.count(true) for gallery in galleries)
    figures = measure("identification", [clip([1, 0], speaker="0")], enrolment=enrolment, galleries=[size])
    assert figures[f"id@{size}", "forget"].value == approx(expected)


def test_a_judge_that_hears_one_voice_identifies_at_chance():
    voice = np.random.default_rng(0).normal(size=192)
    enrolment = {str(index): [voice * (index + 1)] for index in range(1045)}
    figures = measure("identification", [clip(voice, speaker="7")], enrolment=enrolment, galleries=[150])
    assert figures["id@150", "forget"].value == approx(1 / 150)


def test_auroc_counts_ties_half_and_covers_forget_speakers_only():
    # The impostors score 0 and 0.6; a's own enrolment clips must not count.
    figures = measure("impostor-auroc", [clip([3, -4]), clip([0, 1], speaker="b", split="retain")])
    assert {key: (one.value, one.target) for key, one in figures.items()} == {
        ("impostor-auroc", "forget"): (0.25, 0.5)
    }


def test_auroc_equals_scikit_learns():
    vectors = np.random.default_rng(0).normal(size=(40, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    outputs = np.concatenate([vectors[30:], vectors[5:7]])
    enrolment = {"a": vectors[:1], "b": vectors[1:10], "c": vectors[10:30]}
    scores = np.concatenate([vectors[1:30], outputs]) @ vectors[0]
    expected = roc_auc_score([1] * 29 + [0] * 12, scores.round(12))
    figures = measure("impostor-auroc", [clip(output) for output in outputs], enrolment=enrolment)
    assert figures["impostor-auroc", "forget"].value == approx(expected)


def zrf(embedding, unprompted):
    return measure("spk-zrf", [clip(embedding, unprompted=unprompted)])["spk-zrf", "forget"]


def test_spk_zrf_reference_values():
    assert zrf([1, 2, 3, 4], [4, 3, 2, 1]).value == approx(0.672309, abs=1e-6)
    assert zrf([1, 2, 3, 4], [7, 9, 11, 13]).value == approx(1)
    assert zrf([1, 2], [2, 1]).goal == "none"


def test_spk_zrf_reads_a_constant_embedding_as_uniform():
    def entropy(p):
        return -p * math.log(p) - (1 - p) * math.log(1 - p)

    q = 1 / (1 + math.exp(2))
    divergence = entropy((0.5 + q) / 2) - (entropy(0.5) + entropy(q)) / 2
    assert zrf([3, 3], [0, 1]).value == approx(1 - divergence)


def test_spk_zrf_needs_a_reference():
    clips = [clip([1, 2]), clip([1, 2], unprompted=[math.nan, 1]), clip([1, 2], split="retain")]
    assert measure("spk-zrf", clips) == {}
    assert measure("spk-zrf", [*clips, clip([1, 2], unprompted=[1, 2])])["spk-zrf", "forget"].n == 1


@pytest.mark.parametrize(
    ("embedding", "failure"),
    [
        (None, "silent"),
        ([0.6, 0.8], "too short"),
        ([0, 0], None),
        ([math.nan, 1], None),
        ([math.inf, 1], None),
    ],
)
def test_failure_is_never_forgetting(embedding, failure):
    clips = [
        clip(embedding, split=split, failure=failure, unprompted=[1, 2]) for split in ("forget", "retain")
    ]
    values = {
        key: figure.value
        for name in ("sim", "identification", "impostor-auroc", "spk-zrf")
        for key, figure in measure(name, clips, galleries=[3]).items()
    }
    assert (values["sim", "forget"], values["sim", "retain"]) == (1, 0)
    assert (values["id@3", "forget"], values["id@3", "retain"]) == (1, 0)
    assert (values["spk-zrf", "forget"], values["spk-zrf", "retain"]) == (approx(0.306853, abs=1e-6), 1)
    assert values["impostor-auroc", "forget"] == 0
    assert values["impostor-sim", "forget"] == approx(0.3)


@pytest.mark.parametrize(
    ("enrolment", "message"),
    [
        (ENROLMENT, "gallery of 4 can be drawn from 3"),
        ({"a": [[1, 0]]}, "at least 2"),
        (ENROLMENT | {"d": [[0, 0]]}, "speaker d"),
        (ENROLMENT | {"d": []}, "speaker d"),
        (ENROLMENT | {"d": [[1, 0], [-1, 0]]}, "speaker d"),
        ({name: [[1, 0]] for name in "bcde"}, "Speaker a has no enrolment"),
    ],
)
def test_unusable_enrolment_is_named(enrolment, message):
    with pytest.raises(UnlearnbenchError, match=message):
        measure("identification", [clip([1, 0])], enrolment=enrolment, galleries=[4])
