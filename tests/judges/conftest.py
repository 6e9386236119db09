from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest
import torch
from judges.checkpoints import random_judge
from torch import Tensor

from unlearnbench.audio import read_audio
from unlearnbench.contracts.judge import JUDGE_RATE, Judge

SPEECH = Path(__file__).parents[3] / "shared/speech/LibriSpeech"


@pytest.fixture(scope="session")
def recording() -> Callable[[str], tuple[Tensor, str]]:
    """The waveform and the text of a LibriSpeech utterance, by its id."""
    if not SPEECH.is_dir():
        pytest.skip("needs the recorded speech in the folder `shared` beside the checkout")

    def read(name: str) -> tuple[Tensor, str]:
        reader, chapter, _ = name.split("-")
        (path,) = SPEECH.glob(f"*/{reader}/{chapter}/{name}.*")
        lines = path.with_name(f"{reader}-{chapter}.trans.txt").read_text().splitlines()
        texts = dict(line.split(" ", 1) for line in lines)
        return torch.from_numpy(read_audio(path).at(JUDGE_RATE).samples), texts[name]

    return read


@pytest.fixture(scope="session")
def judge_with_random_weights(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Judge]:
    return cache(lambda name: random_judge(name, tmp_path_factory.mktemp(name)))
