import pytest
import torch
import toy_plugins
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.records import RUN_FILE, read_run
from unlearnbench_plugins.methods.trus import directions, project_out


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
