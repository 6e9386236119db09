import pytest
import torch
from toy_plugins import TONES, Toy, ToySettings

from unlearnbench.contracts.backbone import Conditioning, Solver
from unlearnbench.flow import cosine_times, editing, flow_loss, sample

VOICE = torch.arange(float(TONES))
CONDITIONING = Conditioning(3, {"voice": VOICE})


@pytest.mark.parametrize(
    ("guidance", "both", "voice", "shift"), [(0, True, 1, 1), (2, True, 3, 1), (2, False, 3, 3)]
)
def test_each_row_moves_by_its_own_steering(guidance, both, voice, shift):
    """The toy's velocity is constant: the voice, if kept, plus each block's steering."""
    toy = Toy(ToySettings(guidance=guidance))
    steering = torch.randn(5, 2, TONES, generator=torch.Generator().manual_seed(0))
    expected = toy.noise(CONDITIONING, 7) + voice * VOICE + shift * steering.sum(1, keepdim=True)
    torch.testing.assert_close(sample(toy, CONDITIONING, 7, steering, both), expected)


def test_guidance_ends_where_the_solver_says(monkeypatch):
    """The first of two steps triples the voice, and the second leaves it."""
    monkeypatch.setattr(Toy, "solver", Solver((0, 0.5, 1), guidance=2, guided_until=0.5))
    toy = Toy(ToySettings())
    expected = toy.noise(CONDITIONING, 7) + 2 * VOICE + 2 * 2
    torch.testing.assert_close(sample(toy, CONDITIONING, 7, torch.ones(1, 2, TONES), False)[0], expected)


def test_hooks_are_removed_even_after_an_error():
    toy = Toy(ToySettings())
    before = sample(toy, CONDITIONING, 0)
    with pytest.raises(ZeroDivisionError), editing(toy, lambda block, output: 1 / 0):
        sample(toy, CONDITIONING, 0)
    assert torch.equal(sample(toy, CONDITIONING, 0), before)


def test_cosine_times():
    assert cosine_times(3) == pytest.approx((0, 1 - 3**0.5 / 2, 0.5, 1))


def test_flow_loss_by_hand():
    """A quarter of the way from 1 to 5 is 2, and the true velocity is 4."""
    target, noise = torch.full((1, 2, 3), 5.0), torch.ones(1, 2, 3)
    assert flow_loss(lambda state, time: state, target, noise, torch.tensor([0.25])).tolist() == [[4.0, 4.0]]
