"""Words to phones: from the CMU Pronouncing Dictionary, or guessed by a small network."""

import gzip
import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor, nn

from unlearnbench_plugins.backbones.pocket.layers import conv_stack

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
PHONES = ("pad", "silence", *_CONSONANTS.split(), *(v + stress for v in _VOWELS.split() for stress in "012"))
PHONE_IDS = {phone: index for index, phone in enumerate(PHONES)}
PAD, SILENCE = 0, 1
WORD_START = len(PHONES)
"""Added to the id of a word's first phone."""
LONGEST_WORD = 22
_LETTERS = " 'abcdefghijklmnopqrstuvwxyz"

type Lexicon = Mapping[str, str]


def read_lexicon(path: Path) -> Lexicon:
    return dict(line.split(" ", 1) for line in gzip.decompress(path.read_bytes()).decode().splitlines())


def letter_ids(words: Sequence[str]) -> Tensor:
    return torch.tensor([[_LETTERS.index(letter) for letter in word.ljust(LONGEST_WORD)] for word in words])


class Pronouncer(nn.Module):
    """Letters to phones by CTC, with two outputs a letter and `PAD` as the blank."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.letters = nn.Embedding(len(_LETTERS), width)
        self.blocks = conv_stack(width, 2 * width, (1, 1, 2, 3, 1), dropout=0.1)
        self.phones = nn.Linear(width, 2 * len(PHONES))

    def forward(self, letters: Tensor) -> Tensor:
        return self.phones(self.blocks(self.letters(letters))).view(len(letters), -1, len(PHONES))

    def guess(self, word: str) -> list[int]:
        pieces = textwrap.wrap(word, LONGEST_WORD)
        best = self(letter_ids(pieces).to(self.phones.weight.device)).argmax(-1).tolist()
        path = [phone for piece, row in zip(pieces, best, strict=True) for phone in row[: 2 * len(piece)]]
        return [phone for phone, _ in groupby(path) if phone != PAD]


def pronounce(word: str, lexicon: Lexicon, pronouncer: Pronouncer) -> list[int]:
    """The tokens of one word. An unknown word without a vowel is spelled out."""
    if word in lexicon:
        phones = [PHONE_IDS[phone] for phone in lexicon[word].split()]
    else:
        guessed = pronouncer.guess(word) if set(word) & set("aeiouy") else []
        spelled = (phone for letter in word.replace("'", "") for phone in lexicon[letter].split())
        phones = guessed or [PHONE_IDS[phone] for phone in spelled]
    return [phones[0] + WORD_START, *phones[1:]]
