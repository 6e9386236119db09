import math

import pytest
from metrics.evidence import clip, measure
from pytest import approx

from unlearnbench.errors import UnlearnbenchError


def test_corpus_wer_and_the_mean_of_utterances():
    figures = measure("wer", [clip(errors=(1, 2)), clip(errors=(0, 8))])
    assert figures["wer", "forget"].value == approx(0.10)
    assert figures["wer-mean", "forget"].value == approx(0.25)


def test_wer_is_not_capped():
    figure = measure("wer", [clip(errors=(5, 2)), clip(errors=(3, 2), speaker="b")])["wer", "forget"]
    assert (figure.low, figure.value, figure.high) == (1.5, 2, 2.5)


def test_a_perfect_run_is_not_treated_as_a_share_of_speakers():
    figure = measure("wer", [clip(errors=(0, 5)), clip(errors=(0, 5), speaker="b")])["wer", "forget"]
    assert (figure.low, figure.value, figure.high) == (0, 0, 0)


def test_a_failed_clip_loses_every_word():
    figures = measure("wer", [clip(errors=(0, 3), failure="silent"), clip(errors=(0, 7))])
    assert figures["wer", "forget"].value == approx(0.3)


def test_an_empty_reference_is_named():
    with pytest.raises(UnlearnbenchError, match="a-1 has no reference words"):
        measure("wer", [clip(errors=(2, 0))])


def test_mos_gives_failures_the_lowest_score():
    figures = measure(
        "mos", [clip(mos=4), clip(failure="silent"), clip(mos=math.nan), clip(mos=3, split="retain")]
    )
    assert {key: one.value for key, one in figures.items()} == {("mos", "forget"): 2, ("mos", "retain"): 3}
