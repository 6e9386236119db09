"""Written English to the words that are said."""

import re
import unicodedata
from functools import cache
from typing import Any

PAUSE = ","
_ABBREVIATIONS = {"mr": "mister", "mrs": "missus", "dr": "doctor", "vs": "versus", "etc": "et cetera"}
_SYMBOLS = {"&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "°": "degrees"}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_LETTERS = str.maketrans(
    {"\u2019": "'", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "\u2014": ",", "\u2026": ","}
)
_NUMBER = re.compile(
    r"(?P<minus>(?<!\w)-)?(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+|\d+)"
    r"(?:\.(?P<fraction>\d+))?(?P<ordinal>(?:st|nd|rd|th)\b)?",
    re.ASCII,
)
_LONGEST_NUMBER = 12


def spoken_words(text: str) -> list[str]:
    """Lower-case words, with `PAUSE` for each run of punctuation between them."""
    text = unicodedata.normalize("NFKD", text.casefold().translate(_LETTERS))
    text = "".join(character for character in text if not unicodedata.combining(character))
    text = re.sub(rf"\b({'|'.join(_ABBREVIATIONS)})\b\.?", lambda match: _ABBREVIATIONS[match[1]], text)
    text = re.sub(r"(?<=\d):(?=\d\d\b)(00)?", " ", text)
    text = _NUMBER.sub(lambda match: f" {_number(match)} ", text)
    text = "".join(f" {_SYMBOLS[character]} " if character in _SYMBOLS else character for character in text)
    words = []
    for word in re.findall(r"[a-z]+(?:'[a-z]+)*|[,.;:!?()]", text):
        if word[0].isalpha():
            words.append(word)
        elif words and words[-1] != PAUSE:
            words.append(PAUSE)
    return words[:-1] if words[-1:] == [PAUSE] else words


def _number(match: re.Match[str]) -> str:
    digits, fraction, currency = match["whole"].replace(",", ""), match["fraction"], match["currency"]
    if len(digits) > _LONGEST_NUMBER or (len(digits) > 1 and digits[0] == "0"):
        said = _say(digits, group=1)
    elif match["ordinal"]:
        said = _engine().ordinal(_say(digits))
    elif re.fullmatch(r"(1[1-9]|20)[1-9]\d", match[0]):  # a year
        said = _say(digits, group=2)
    else:
        said = _say(digits)
    unit = f" {_engine().plural(_CURRENCIES[currency], said)}" if currency else ""
    if currency and fraction and len(fraction) == 2:
        said += unit + (f" {_say(fraction)}" if int(fraction) else "")
    else:
        said += (f" point {_say(fraction, group=1)}" if fraction else "") + unit
    return f"minus {said}" if match["minus"] else said


def _say(digits: str, group: int = 0) -> str:
    return str(_engine().number_to_words(digits, group=group, andword="")).replace(",", "")


@cache
def _engine() -> Any:
    import inflect  # takes seconds, and most texts have no digits

    return inflect.engine()
