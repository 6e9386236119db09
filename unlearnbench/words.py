"""Word errors, counted after Whisper's English normaliser on both sides."""

from functools import cache, lru_cache

import jiwer
from whisper.normalizers import EnglishTextNormalizer

from unlearnbench.contracts.metric import WordErrors

NORMALISER = "whisper-english"
_normaliser = cache(EnglishTextNormalizer)


@lru_cache(maxsize=4096)
def normalise(text: str) -> str:
    return str(_normaliser()(text)).strip()


def word_errors(reference: str, hypothesis: str) -> WordErrors:
    alignment = jiwer.process_words(normalise(reference), normalise(hypothesis))
    wrong = alignment.substitutions + alignment.deletions
    return WordErrors(edits=wrong + alignment.insertions, words=wrong + alignment.hits)
