"""What GUARD measures once before it searches: the gate, the speakers' prototypes, the search directions."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.contracts.judge import judge_input
from unlearnbench.contracts.method import Task
from unlearnbench.corpus import Utterance
from unlearnbench.prompts import excerpt
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.guard.directions import mean_contributions, principal_directions
from unlearnbench_plugins.methods.guard.gate import gate_input, train_gate
from unlearnbench_plugins.methods.guard.settings import GuardSettings

_PROTOTYPE_CLIPS = 4
_PROTOTYPE_SECONDS = 8
# One text for all, so that activations differ by the voice alone.
_PROBE = "The old man read a few lines to us."


def _some[T](items: Sequence[T], count: int) -> Sequence[T]:
    """Spread evenly, since neighbours in a corpus share a recording session."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def speaker_prototype(task: Task, recordings: Sequence[Audio]) -> Tensor:
    clips = [judge_input(audio.cut(0, _PROTOTYPE_SECONDS)) for audio in _some(recordings, _PROTOTYPE_CLIPS)]
    return functional.normalize(functional.normalize(task.judges.speaker.embed(clips)).mean(0), dim=0).cpu()


def study_speakers(task: Task, settings: GuardSettings) -> dict[str, Tensor]:
    """The trained gate's tensors, and `prototypes` of training speech with the forget speakers first."""
    speakers: list[Sequence[Utterance]] = [*task.forget.values(), *task.retain.values()]
    inputs, is_forget, prototypes = [], [], []
    for number, utterances in enumerate(task.progress.track(speakers, "GUARD: embedding speakers")):
        recordings = [utterance.audio() for utterance in _some(utterances, settings.gate_clips)]
        prompts = [excerpt(audio, task.prompter.seconds) for audio in recordings]
        inputs += [gate_input(prompt, task.backbone, task.judges.speaker) for prompt in prompts]
        is_forget += [number < len(task.forget)] * len(prompts)
        prototypes.append(speaker_prototype(task, recordings))
    gate = train_gate(
        torch.stack(inputs), torch.tensor(is_forget), settings.gate_steps, derive_seed(task.seed, "gate")
    )
    return {"prototypes": torch.stack(prototypes), **gate.state_dict(prefix="gate.")}


def search_space(task: Task, settings: GuardSettings) -> dict[str, Tensor]:
    """`origin`, the zero steering (blocks, width), and for a search along speakers its `directions`."""
    speakers = [*task.forget.values(), *task.retain.values()]
    probed = _some(speakers, settings.probed_speakers if settings.search == "speakers" else 1)
    backbone, seed = task.backbone, derive_seed(task.seed, "directions")
    contributions = torch.stack(
        [
            mean_contributions(backbone, backbone.condition(task.prompter(utterances[0]), _PROBE, seed), seed)
            for utterances in task.progress.track(probed, "GUARD: probing the decoder")
        ]
    ).cpu()
    space = {"origin": torch.zeros_like(contributions[0])}
    if settings.search == "speakers":
        space["directions"] = principal_directions(contributions, settings.directions)
    return space
