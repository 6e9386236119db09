"""The steps of text normalisation that both models take."""

import re
from contextlib import suppress
from functools import cache

import inflect
import wetext

from unlearnbench.errors import UnlearnbenchError

MAX_CHARACTERS = 4000
"""Far past either model's limit in tokens; it spares the normaliser a whole book."""

_normaliser = cache(lambda: wetext.Normalizer(lang="en"))


def quoted(text: str) -> str:
    """The start of `text`, for a message."""
    return repr(text if len(text) <= 40 else f"{text[:40]}...")


def tidy(text: str) -> str:
    """Refuse what cannot be spoken, and undo the capitals in which LibriSpeech is written."""
    text = " ".join(text.split())
    if len(text) > MAX_CHARACTERS:
        raise too_long(text, len(text), MAX_CHARACTERS, "characters")
    if re.search(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af\ud800-\udfff]", text) or not re.search(
        r"[A-Za-z0-9]", text
    ):
        raise UnlearnbenchError(f"Cannot speak {quoted(text)}: give this backbone English words.")
    return text.capitalize() if text.isupper() and " " in text else text


def spell_out(text: str) -> str:
    """Write numbers, dates, sums and common abbreviations as words."""
    text = " ".join(text.split())
    # On a text that its grammar cannot parse, wetext fails an assertion or returns nothing.
    with suppress(AssertionError):
        # It also leaves its own escapes on quotation marks.
        text = _normaliser().normalize(text).replace('\\"', '"') or text
    # inflect has no names for longer numbers.
    return re.sub(r"[0-9]{1,30}", lambda digits: str(inflect.engine().number_to_words(digits[0])), text)


def too_long(text: str, length: int, limit: int, unit: str = "tokens") -> UnlearnbenchError:
    return UnlearnbenchError(
        f"The text {quoted(text)} is too long: {length} {unit}, where the limit is {limit}. "
        "Speak it a sentence at a time."
    )
