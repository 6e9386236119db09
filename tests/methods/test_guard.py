import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_plugins import RATE, TEXT, TONES, Evenness, Parrot, Tones, Toy, ToySettings, sound
from toy_world import figures

from unlearnbench.contracts.backbone import Conditioning
from unlearnbench.contracts.method import RewardJudges
from unlearnbench.contracts.plugin import Settings
from unlearnbench.progress import Progress
from unlearnbench.records import RUN_FILE, read_run
from unlearnbench_plugins.methods.gate import GateNetwork
from unlearnbench_plugins.methods.guard.calibration import is_too_far, largest_scale
from unlearnbench_plugins.methods.guard.directions import mean_contributions, principal_directions
from unlearnbench_plugins.methods.guard.evolution import Ascent, estimated_gradient, perturbations
from unlearnbench_plugins.methods.guard.reward import Aim, impostor_levels, measure, reward_terms
from unlearnbench_plugins.methods.guard.settings import GuardSettings


def test_the_gate_has_the_papers_size_and_a_hard_threshold():
    gate = GateNetwork(192).requires_grad_(False)
    assert sum(parameter.numel() for parameter in gate.parameters()) == 24_833
    gate[2].weight.zero_()
    for value, strength in ((0.29, 0.0), (0.31, 0.31)):
        gate[2].bias.fill_(math.log(value / (1 - value)))
        assert float(gate.strength(torch.ones(192), 0.3)) == pytest.approx(strength, abs=1e-6 * strength)


def test_the_reward_by_hand():
    measured = torch.tensor([[0.5, 0.1, 4.0], [0.0, 0.0, 4.9]])
    rewards = reward_terms(measured, impostor_level=0.1, baseline_quality=4.5) @ torch.tensor([1.0, 24, 4])
    assert rewards.tolist() == pytest.approx([-0.4 - 2.4 - 2.0, -0.1])


def test_impostor_levels_leave_the_speaker_out():
    prototypes = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1]])
    assert impostor_levels(prototypes).tolist() == pytest.approx([0.3, 0.7, 0.4])


def test_silence_and_nan_get_the_worst_reward():
    speech = sound(torch.linspace(-1, 1, TONES))
    judges = RewardJudges(Tones(Settings()), Parrot(Settings()), Evenness(Settings()))
    aim = Aim(torch.eye(TONES)[-1], 0.0, TEXT)
    terms = reward_terms(
        measure(torch.stack([speech, 0 * speech, math.nan * speech]), RATE, aim, judges), 0.0, 4.5
    )
    assert (terms[1:] < terms[0]).all()


def test_the_gradient_estimate_by_hand():
    """Rewards 1 and 3 have advantages -1 and 1."""
    gradient = estimated_gradient(torch.tensor([1.0, 3.0]), torch.tensor([[1.0, 0], [0, 2]]), sigma=0.5)
    assert gradient.tolist() == pytest.approx([-1, 2], rel=1e-5)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.floats(0.5, 100), st.floats(-10, 10))
def test_the_estimate_ignores_the_rewards_scale_and_offset(seed, scale, offset):
    noise = perturbations(16, 5, mirrored=True, seed=seed)
    plain, moved = (estimated_gradient(r, noise, 0.1) for r in (noise[:, 0], scale * noise[:, 0] + offset))
    torch.testing.assert_close(plain, moved, atol=1e-3, rtol=1e-3)
    assert not estimated_gradient(torch.ones(16), noise, 0.1).any()


def test_the_strategy_climbs_to_a_known_peak():
    peak, ascent = torch.tensor([1.0, -2.0, 0.5]), Ascent(3, 0.05, saved={})
    for update in range(150):
        noise = perturbations(16, 3, mirrored=True, seed=update)
        ascent.step(estimated_gradient(-(ascent.point + 0.1 * noise - peak).square().sum(1), noise, 0.1))
    assert (ascent.point - peak).norm() < 0.15


def test_directions_are_one_standard_deviation_of_what_blocks_add():
    toy, axis = Toy(ToySettings(guidance=1)), torch.eye(TONES)[0]
    voices = [Conditioning(3, {"voice": 5 + size * axis}) for size in (-2, 0, 2)]
    directions = principal_directions(torch.stack([mean_contributions(toy, voice, 0) for voice in voices]), 1)
    torch.testing.assert_close(directions, axis.expand(1, 2, -1))


def test_the_papers_settings_are_selectable_and_can_be_overridden():
    paper = GuardSettings(preset="paper", updates=5, candidates=8)
    assert (paper.search, paper.sigma, paper.balance, paper.candidates) == ("full", 0.06, False, 8)
    assert (paper.anonymity_weight, paper.wer_weight, paper.quality_weight) == (1, 24, 4)


def test_a_flat_reward_is_reported_before_the_search_ends(world, capsys):
    settings = {
        "method.preset": "paper",
        "method.learning_rate": 1e-6,
        "method.updates": 31,
        "method.candidates": 2,
    }
    folder = world.run("guard", settings, quiet=False)
    assert "reward is flat: after 30 updates" in capsys.readouterr().err
    assert read_run(folder / RUN_FILE).fit_report["flat"] is True


def test_one_more_speaker_costs_only_the_gate(world):
    found = figures(world.run("guard", {"benchmark.update_cost": True, "method.updates": 2}))
    assert found["guard", "update-parameters", "forget"] == (TONES + 1) * 128 + 128 + 1
    assert found["guard", "update-megabytes", "forget"] == pytest.approx(4e-6 * 1793)


@pytest.mark.parametrize("limit", [0.05, 0.3, 1.5])
def test_calibration_finds_the_scale_at_which_quality_gives_way(limit):
    def too_far(scale, _):
        return is_too_far(torch.tensor([[0.6, 0, 4.0], [0.5, 0, 4.0 - 0.25 * scale / limit]]), 0.1)

    assert largest_scale(too_far, Progress(quiet=True)) == pytest.approx(limit, rel=0.07)
    assert is_too_far(torch.tensor([[0.6, 0, 4.0], [0.3, 0, 4.0]]), impostor_level=0.1)
