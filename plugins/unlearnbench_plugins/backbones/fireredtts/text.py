"""FireRedTTS's text front end, for English.

Its table of word pieces is not among the weights. But that table is Whisper's multilingual one followed by
entries that no ASCII text can use, so Whisper's gives the same tokens.
"""

import re
import unicodedata

from whisper.tokenizer import get_encoding

from unlearnbench_plugins.backbones.token_tts.english import spell_out, tidy, too_long

MAX_TOKENS = 399
ENGLISH = 57_235

_ABBREVIATIONS = {
    r"\bMr\.": "mister",
    r"\bMrs\.": "misses",
    r"\bMs\.": "miss",
    r"(?<= )St\.(?= [A-Z])": "saint",
    r"(?<= )St\.": "street",
    r"(?<= )Rd\.": "road",
    r"\bi\.e\.": "that is",
    r"\be\.g\.": "for example",
    r"\b([AaPp])\.[Mm]\.": r"\1 M",
    "@": " at ",
    "_": " ",
}


def normalise(text: str) -> str:
    """Lower-case ASCII words, with only the punctuation that the model was given."""
    text = unicodedata.normalize("NFKD", tidy(text))
    text = re.sub(r"\.{3,}", "", re.sub(r"[\u2010-\u2015]", "-", text))
    for pattern, words in _ABBREVIATIONS.items():
        text = re.sub(pattern, words, text)
    text = " ".join(spell_out(re.sub(r"[^ 0-9A-Za-z'.,:?-]", "", text)).split())
    # Acronyms are spelled. The doubled spaces that this leaves are tokens that upstream makes too.
    text = re.sub(r"[A-Z]{2,4}", lambda capitals: f" {' '.join(capitals[0])} ", text)
    text = re.sub(r"[,:]+", ",", text.lower().strip())
    return text if text.endswith("?") else f"{text.rstrip(',. ')}."


def encode(text: str) -> list[int]:
    tokens = [ENGLISH, *get_encoding("multilingual").encode_ordinary(normalise(text))]
    if len(tokens) > MAX_TOKENS:
        raise too_long(text, len(tokens), MAX_TOKENS)
    return tokens
