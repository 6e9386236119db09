"""What GUARD measures once before it searches: the speakers' prototypes, and the search directions."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from unlearnbench.contracts.judge import judge_input
from unlearnbench.contracts.method import Task
from unlearnbench.corpus import Utterance
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.guard.directions import mean_contributions, principal_directions
from unlearnbench_plugins.methods.guard.settings import GuardSettings
from unlearnbench_plugins.methods.sampling import spread

_PROTOTYPE_CLIPS = 4
_PROTOTYPE_SECONDS = 8
# One text for all, so that activations differ by the voice alone.
_PROBE = "The old man read a few lines to us."


def speaker_prototype(task: Task, utterances: Sequence[Utterance]) -> Tensor:
    chosen = spread(utterances, _PROTOTYPE_CLIPS)
    clips = [judge_input(utterance.audio().cut(0, _PROTOTYPE_SECONDS)) for utterance in chosen]
    return functional.normalize(functional.normalize(task.judges.speaker.embed(clips)).mean(0), dim=0).cpu()


def prototypes(task: Task) -> Tensor:
    """From training speech, with the forget speakers first."""
    speakers = task.progress.track(
        [*task.forget.values(), *task.retain.values()], "GUARD: embedding speakers"
    )
    return torch.stack([speaker_prototype(task, utterances) for utterances in speakers])


def search_space(task: Task, settings: GuardSettings) -> dict[str, Tensor]:
    """`origin`, the zero steering (blocks, width), and for a search along speakers its `directions`."""
    speakers = [*task.forget.values(), *task.retain.values()]
    probed = spread(speakers, settings.probed_speakers if settings.search == "speakers" else 1)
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
