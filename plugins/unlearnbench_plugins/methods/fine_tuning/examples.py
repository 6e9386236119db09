"""Training pairs, each drawn from a seed."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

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


def example_to(example: Example, device: str) -> Example:
    tensors = {name: tensor.to(device) for name, tensor in example.conditioning.tensors.items()}
    return Example(replace(example.conditioning, tensors=tensors), example.target.to(device))


def own_example(task: Task, speakers: Mapping[str, Sequence[Utterance]], seed: int) -> Example:
    """A prompt and that speaker's recording; or its unmodified clone, if the backbone takes no recordings."""
    backbone, (voice, spoken) = task.backbone, two_clips(speakers, seed)
    if backbone.has_examples:
        return backbone.example(task.prompter(voice), spoken.audio(), spoken.text, seed)
    conditioning = backbone.condition(task.prompter(voice), spoken.text, seed)
    return Example(conditioning, sample(backbone, conditioning, seed)[0])
