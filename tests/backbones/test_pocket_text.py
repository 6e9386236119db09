import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unlearnbench_plugins.backbones.pocket.words import PAUSE, spoken_words


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Mr. O\u2019Neil's CAFÉ... is open!", "mister o'neil's cafe , is open"),
        ("1,250 cats & 3.5% more", "one thousand two hundred fifty cats and three point five percent more"),
        ("the 21st of May 1984", "the twenty first of may nineteen eighty four"),
        ("$1 or £20.50", "one dollar or twenty pounds fifty"),
        ("-7° at 10:30, agent 007", "minus seven degrees at ten thirty , agent zero zero seven"),
        ("well-known 'quotes'", "well known quotes"),
    ],
)
def test_written_english_as_it_is_said(text, said):
    assert " ".join(spoken_words(text)) == said


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text() | st.text("0123456789$,.:-stnd "))
def test_any_text_gives_plain_words_and_single_inner_pauses(text):
    words = spoken_words(text)
    assert all(word == PAUSE or (word.isascii() and word.replace("'", "").isalpha()) for word in words)
    assert f"{PAUSE} {PAUSE}" not in " ".join([PAUSE, *words, PAUSE]) or not words
