import sys
from pathlib import Path

import pytest
from toy_world import World

import unlearnbench_plugins  # noqa: F401  (sets SpeechBrain up before its first import)


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture(scope="session")
def librispeech():
    folder = Path(__file__).resolve().parents[2] / "shared" / "speech" / "LibriSpeech"
    if not folder.is_dir():
        pytest.skip("needs the LibriSpeech slice beside the checkout")
    return folder


def pytest_configure():
    # Hypothesis reads every loaded module, and SpeechBrain's stand-ins for renamed ones raise when read.
    from speechbrain.utils.importutils import LazyModule

    for name in [name for name, module in sys.modules.items() if isinstance(module, LazyModule)]:
        del sys.modules[name]
