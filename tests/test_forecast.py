from types import SimpleNamespace

import huggingface_hub
import pytest
from toy_world import figures

from unlearnbench.benchmark import Archive
from unlearnbench.forecast import describe_downloads, roughly
from unlearnbench_plugins.judges.whisper import Whisper, WhisperSettings


def test_downloads_are_listed_once_with_their_sizes_and_not_made(monkeypatch, tmp_path):
    def metadata(url):
        if "closed" in url:
            raise OSError
        return SimpleNamespace(size=2e9 if url.endswith("safetensors") else 1e7)

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", metadata)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setattr("unlearnbench.downloads.corpus_home", lambda: tmp_path)
    judges = [Whisper(WhisperSettings(weights=name)) for name in ("toy/open", "toy/open", "toy/closed")]
    archives = [Archive(url="toy", sha256=digit * 64, gigabytes=int(digit)) for digit in "124"]
    (tmp_path / ("2" * 16)).mkdir()
    first, second, speech = describe_downloads(judges, archives)
    assert first == "To download: toy/open from the hub, 2.01 GB."
    assert second == "To download: toy/closed from the hub, size unknown."
    assert speech.startswith("To download: 5.0 GB of speech")


def test_the_estimate_comes_first_changes_nothing_and_is_skipped_when_all_is_stored(world, capsys):
    announced = world.run("guard", quiet=False)
    output = capsys.readouterr().err
    assert (
        "Estimate for guard, seed 0: a minute or so to speak and judge, and a minute or so to fit." in output
    )
    assert output.index("Estimate") < output.index("Speaking")
    assert figures(announced) == figures(world.run("guard", out=world.root / "quiet"))
    world.run("guard", {"benchmark.metrics": ["words"]}, quiet=False)
    assert "Estimate" not in capsys.readouterr().err
    assert not world.calls


def test_long_times_are_rounded_to_a_fitting_unit():
    assert [roughly(seconds) for seconds in (610, 36_500)] == ["about 10 minutes", "about 10 hours"]
