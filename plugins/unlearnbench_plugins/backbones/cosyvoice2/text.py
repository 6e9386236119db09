"""CosyVoice2's text front end, for English."""

import re
from pathlib import Path

from transformers import Qwen2Tokenizer

from unlearnbench.weights import blaming
from unlearnbench_plugins.backbones.token_tts.english import spell_out, tidy, too_long

MAX_TOKENS = 200
"""Upstream's training recipe drops longer texts."""

# Each takes the next free id, so the order is part of the model.
_MARKS = (
    *("<|im_start|>", "<|im_end|>", "<|endofprompt|>", "[breath]", "<strong>", "</strong>", "[noise]"),
    *("[laughter]", "[cough]", "[clucking]", "[accent]", "[quick_breath]", "<laughter>", "</laughter>"),
    *("[hissing]", "[sigh]", "[vocalized-noise]", "[lipsmack]", "[mn]"),
)


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        with blaming(folder):
            self._tokenizer = Qwen2Tokenizer.from_pretrained(folder, local_files_only=True)
        self._tokenizer.add_tokens(list(_MARKS), special_tokens=True)

    def transcript(self, text: str) -> list[int]:
        """The prompt's words, which may break off in mid-sentence."""
        return self._encode(spell_out(tidy(text)))

    def sentence(self, text: str) -> list[int]:
        """The words to speak. Without a closing mark the model tends to lose the last of them."""
        closed = f"{spell_out(tidy(text))}.".lstrip(".?!;:")
        return self._encode(re.sub(r'([.?!;:]["”]?)[.?!;:]+', r"\1", closed))

    def _encode(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(text)
        if len(tokens) > MAX_TOKENS:
            raise too_long(text, len(tokens), MAX_TOKENS)
        return tokens
