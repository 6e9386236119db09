"""The Fréchet speech distance (Le et al., 2023) between a system's clips and real ones of the same texts."""

from collections.abc import Iterator, Sequence

import numpy as np

from unlearnbench.contracts.metric import Evidence, JudgedClip, Metric, Observation, Series, Vector
from unlearnbench_plugins.metrics.splits import by_split

_MOST_DIMENSIONS, _CLIPS_A_DIMENSION = 128, 4
# Where a failed clip is put: this many of the real clips' standard deviations from their mean.
_FAILED_DEVIATIONS = 10


def frechet_distance(first: Vector, second: Vector) -> float:
    """|m1 - m2|^2 + tr(C1 + C2 - 2 (C1 C2)^(1/2)) for two sets (rows, size)."""
    one, other = ((rows - rows.mean(0)) / (len(rows) - 1) ** 0.5 for rows in (first, second))
    # With C = R'R, the trace of the root is the sum of the singular values of R1 R2'.
    shared = np.linalg.matrix_norm(np.linalg.qr(one, "r") @ np.linalg.qr(other, "r").T, ord="nuc")
    means = np.square(first.mean(0) - second.mean(0)).sum()
    return float(means + np.square(one).sum() + np.square(other).sum() - 2 * shared)


class FrechetSpeechDistance(Metric):
    needs_features = True

    def observe(self, evidence: Evidence) -> Iterator[Series]:
        for judge in evidence.real[0].features if evidence.real else ():
            real = {clip.id: clip.features[judge] for clip in evidence.real}
            everything = np.stack(list(real.values()))
            centre = everything.mean(0)
            axes = np.linalg.svd(everything - centre, full_matrices=False).Vh
            far = centre + _FAILED_DEVIATIONS * np.linalg.norm(everything.std(0)) * axes[0]
            for split, clips in by_split(evidence.clips):
                if size := min(_MOST_DIMENSIONS, len(clips) // _CLIPS_A_DIMENSION):
                    made = np.stack([clip.features.get(judge, far) for clip in clips]) @ axes[:size].T
                    recorded = np.stack([real[clip.id] for clip in clips]) @ axes[:size].T
                    yield Series("fsd", split, judge, _pseudo_values(clips, made, recorded), "lower")


def _pseudo_values(clips: Sequence[JudgedClip], made: Vector, recorded: Vector) -> list[Observation]:
    """A value for each speaker, whose mean is the distance and whose spread is the jackknife's."""
    owners, distance = np.array([clip.speaker for clip in clips]), frechet_distance(made, recorded)
    speakers, counts = np.unique_counts(owners)
    if len(clips) - counts.max() < 2:
        return [Observation("", "", distance)]
    without = np.array([frechet_distance(made[owners != one], recorded[owners != one]) for one in speakers])
    values = distance + (len(speakers) - 1) * (without.mean() - without)
    return [Observation("", str(one), float(value)) for one, value in zip(speakers, values, strict=True)]
