"""Small evidence for the metrics' tests, under one judge called "j"."""

from pkgutil import resolve_name

import numpy as np

from unlearnbench.contracts.metric import Evidence, JudgedClip, WordErrors
from unlearnbench.statistics import summarise
from unlearnbench_plugins.metrics import register_metrics

# Prototypes: a = (1, 0), b = (0, 1), c = (0.6, 0.8). Unit length comes before a's mean, or it would tilt.
ENROLMENT = {"a": [[3, 4], [30, -40]], "b": [[0, 2]], "c": [[3, 4]]}


def clip(
    embedding=None, *, speaker="a", split="forget", failure=None, errors=None, mos=None, unprompted=None
):
    return JudgedClip(
        id=f"{speaker}-1",
        speaker=speaker,
        split=split,
        failure=failure,
        embeddings={} if embedding is None else {"j": np.array(embedding, dtype=float)},
        word_errors={} if errors is None else {"j": WordErrors(*errors)},
        quality={} if mos is None else {"j": mos},
        unprompted={} if unprompted is None else {"j": np.array(unprompted, dtype=float)},
    )


def measure(name, clips, *, enrolment=ENROLMENT, galleries=(), gate=()):
    """The figures of the metric registered as `name`, by (metric, split)."""
    metric = resolve_name({entry.name: entry.target for entry in register_metrics()}[name])()
    enrolled = {"j": {speaker: np.array(rows, dtype=float) for speaker, rows in enrolment.items()}}
    evidence = Evidence(clips, enrolled, ["j"], galleries, gate)
    return {(one.metric, one.split): summarise(metric, one, "m") for one in metric.observe(evidence)}
