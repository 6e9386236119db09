"""Training pairs, each drawn from a seed."""

import random
from collections.abc import Mapping, Sequence

from unlearnbench.contracts.backbone import Example
from unlearnbench.contracts.method import Task
from unlearnbench.corpus import Utterance
from unlearnbench.flow import sample
from unlearnbench.seeds import derive_seed


def two_clips(speakers: Mapping[str, Sequence[Utterance]], seed: int) -> tuple[Utterance, Utterance]:
    """Of one random speaker: one for the prompt, and if there is another, that one for the words."""
    draw = random.Random(derive_seed(seed, next(iter(speakers))))
    clips = speakers[draw.choice(list(speakers))]
    chosen = draw.sample(list(clips), min(2, len(clips)))
    return chosen[0], chosen[-1]


def retain_example(task: Task, seed: int) -> Example:
    """A recording, or if the backbone cannot learn from those, its own unmodified clone."""
    backbone, (voice, spoken) = task.backbone, two_clips(task.retain, seed)
    if backbone.has_examples:
        return backbone.example(task.prompter(voice), spoken.audio(), spoken.text, seed)
    conditioning = backbone.condition(task.prompter(voice), spoken.text, seed)
    return Example(conditioning, sample(backbone, conditioning, seed)[0])
