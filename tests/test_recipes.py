import pytest
import torch

from unlearnbench_plugins.backbones.pocket.phones import PHONE_IDS, SILENCE, WORD_START
from unlearnbench_plugins.backbones.pocket.sound import BINS, MELS
from unlearnbench_plugins.recipes.alignment import align
from unlearnbench_plugins.recipes.loop import Schedule, train
from unlearnbench_plugins.recipes.new_voices import VoiceChange


def test_alignment_finds_known_durations_and_pauses():
    torch.manual_seed(0)
    phones = [PHONE_IDS[name] for name in ("S", "AA1", "M", "IY1")]
    spectra = {phone: 2 * torch.linspace(0, 3 + 3 * k, MELS).cos() for k, phone in enumerate(phones)}
    spectra[SILENCE] = torch.full((MELS,), -5.0)
    transcripts, mels, truths = [], [], []
    for number in range(60):
        a, b, c, d = (phones[index] for index in torch.randperm(4))
        transcripts.append([[a + WORD_START, b], [c + WORD_START, d]])
        tokens = [SILENCE, a + WORD_START, b, *[SILENCE] * (number % 2), c + WORD_START, d, SILENCE]
        durations = torch.randint(14, 30, (len(tokens),))
        mel = torch.stack([spectra[token % WORD_START] for token in tokens]).repeat_interleave(
            durations, dim=0
        )
        mels.append(mel + 0.5 * torch.randn_like(mel))
        truths.append((tokens, durations))
    aligned = align(mels, transcripts)
    assert [tokens.tolist() for tokens, _ in aligned] == [tokens for tokens, _ in truths]
    errors = torch.cat(
        [found.cumsum(0) - true.cumsum(0) for (_, found), (_, true) in zip(aligned, truths, strict=True)]
    )
    assert errors.abs().float().mean() < 3


def test_a_voice_change_moves_the_harmonics():
    torch.manual_seed(0)
    change, bins = VoiceChange(20, torch.device("cpu")), torch.arange(BINS)
    magnitude = (2 * (2 * torch.pi * bins / 12).cos()).exp()
    for row, pitch in zip(change(magnitude.expand(20, 1, -1))[:, 0], change._pitch.flatten(), strict=True):
        expected = (2 * torch.pi * bins / (12 * pitch)).cos()
        assert torch.corrcoef(torch.stack([row.log(), expected])[:, :200])[0, 1] > 0.9


def test_training_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    clock = iter(range(10_000))
    monkeypatch.setattr("unlearnbench_plugins.recipes.loop.monotonic", lambda: next(clock))

    def fit(seconds):
        model = torch.nn.Linear(1, 1)
        optimiser = torch.optim.SGD(model.parameters(), 0.2)
        steps = train(
            model,
            [optimiser],
            lambda: {"error": (model(torch.ones(1)) - 3).square().sum()},
            Schedule(tmp_path / "c", seconds=seconds),
        )
        return steps, model(torch.ones(1)).item()

    assert fit(200)[0] == 200
    assert fit(201) == (201, pytest.approx(3, abs=0.01))
