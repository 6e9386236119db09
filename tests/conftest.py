from pathlib import Path

import pytest
from toy_world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture(scope="session")
def librispeech():
    folder = Path(__file__).resolve().parents[2] / "shared" / "speech" / "LibriSpeech"
    if not folder.is_dir():
        pytest.skip("needs the LibriSpeech slice beside the checkout")
    return folder
