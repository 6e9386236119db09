import pytest
import torch
import toy_plugins
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.contracts.backbone import Conditioning, Prompt
from unlearnbench.records import RUN_FILE, read_run
from unlearnbench_plugins.methods.trus import TrusSettings, TrusSystem, directions, project_out


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.floats(0, 3))
def test_only_the_component_along_the_direction_is_scaled(seed, alpha):
    generator = torch.Generator().manual_seed(seed)
    stream = torch.randn(2, 5, 8, generator=generator)
    direction = functional.normalize(torch.randn(8, generator=generator), dim=0)
    steered = project_out(stream, direction, alpha)
    torch.testing.assert_close(steered @ direction, (1 - alpha) * stream @ direction, atol=1e-4, rtol=0)
    torch.testing.assert_close(project_out(steered, direction, 1), project_out(stream, direction, 1))
    torch.testing.assert_close(project_out(stream, direction, 2).norm(dim=-1), stream.norm(dim=-1))


def test_blocks_and_steps_are_chosen_by_hand():
    """The blocks' means are 0.2, 0.4 and 0.9, so the limit is 0.5 + 0.29."""
    cosines = torch.tensor([[0.1, 0.3], [0.5, 0.3], [0.85, 0.95]])
    own = torch.stack([cosines, (1 - cosines**2).sqrt()], dim=-1)
    found = directions(own, torch.tensor([1.0, 0]).expand(3, 2, 2), block_spread=1)
    torch.testing.assert_close(found.norm(dim=-1), torch.tensor([[1.0, 0], [0, 1], [0, 0]]))
    assert found[0, 0].tolist() == pytest.approx([-0.6708, 0.7416], abs=1e-4)


def test_an_empty_choice_is_an_error(world):
    with pytest.raises(UnlearnbenchError, match="chose no block and step"):
        world.run("trus")  # the toy's activations are the same at every step


@pytest.mark.parametrize("gate", ["learned", "oracle"])
def test_only_forget_speakers_are_changed(world, gate):
    folder = world.run("trus", {"method.gate": gate, "backbone.fading": 1, "method.block_spread": 2})
    run = read_run(folder / RUN_FILE)
    changed = {
        path.name.split("-")[0]
        for path in folder.glob("audio/trus/*")
        if path.read_bytes() != (folder / "audio/none" / path.name).read_bytes()
    }
    assert changed - {"111"} == set(run.forget_speakers)
    assert ("oracle" in unlearnbench.table(folder)) == (gate == "oracle")
    if gate == "oracle":
        with pytest.raises(UnlearnbenchError, match="holds an oracle"):
            unlearnbench.speak("Hello.", run=folder, plugins=[toy_plugins.__file__])


def test_every_step_of_a_chosen_block_can_be_steered():
    cosines = torch.tensor([[0.1, 0.3], [0.5, 0.3], [0.85, 0.95]])
    own = torch.stack([cosines, (1 - cosines**2).sqrt()], dim=-1)
    found = directions(own, torch.tensor([1.0, 0]).expand(3, 2, 2), 1, "all")
    torch.testing.assert_close(found.norm(dim=-1), torch.tensor([[1.0, 1], [1, 1], [0, 0]]))


@pytest.mark.parametrize(
    ("tap", "both_halves", "left"),
    [("block", True, 0), ("feed-forward", True, 2), ("block", False, -1)],
)
def test_the_tap_and_the_half_decide_what_is_removed(tap, both_halves, left):
    """The stream starts at 1 in both halves, and each block adds 0.5 to the conditional one.

    Only the last block is steered. With guidance 1 the velocity is 2 v_cond - v_uncond.
    """
    toy = toy_plugins.Toy(toy_plugins.ToySettings(guidance=1))
    toy.condition = lambda *_: Conditioning(1, {"voice": torch.ones(toy_plugins.TONES)})
    toy.noise = lambda *_: torch.zeros(1, toy_plugins.TONES)
    toy.vocode = lambda state, *_: state[:, 0]
    toy.blocks()["first"].register_forward_pre_hook(lambda _, args: (args[0] + 1, args[1]))
    own = torch.zeros(2, 2, toy_plugins.TONES)
    own[1, :, 0] = 1
    tensors = {"directions.a": own, "gate.forget.a": torch.empty(0)}
    chosen = TrusSettings(gate="oracle", alpha=1, tap=tap, steer_unconditional=both_halves)
    state = TrusSystem(tensors, toy, None, chosen).speak(Prompt(None, speaker="a"), "", 0).samples
    assert state.tolist() == [left] + [3] * 11
