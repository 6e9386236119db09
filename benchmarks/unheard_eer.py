"""The small ECAPA's equal error rate over all pairs of clips by the readers that it never heard."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import det_curve
from torch.nn import functional

from unlearnbench.benchmark import load_benchmark
from unlearnbench.contracts.judge import judge_input
from unlearnbench.corpus import read_corpus
from unlearnbench.protocol import cast_clips
from unlearnbench.roles import HELD_OUT_ROLES
from unlearnbench_plugins.judges.ecapa import Ecapa, EcapaSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a LibriSpeech folder")
    benchmark = load_benchmark("librispeech")
    cast = cast_clips(read_corpus(parser.parse_args().corpus), benchmark)
    clips = [clip for role in HELD_OUT_ROLES for reader in benchmark.unheard for clip in cast[role][reader]]
    voices = functional.normalize(Ecapa(EcapaSettings()).embed([judge_input(clip.audio()) for clip in clips]))
    readers, pairs = np.array([clip.speaker for clip in clips]), np.triu_indices(len(clips), 1)
    is_same = (readers[:, None] == readers)[pairs]
    accepts, rejects, _ = det_curve(is_same, (voices @ voices.T).numpy()[pairs])
    crossing = np.abs(accepts - rejects).argmin()
    rate = (accepts[crossing] + rejects[crossing]) / 2
    print(
        f"EER {rate:.1%} on {len(clips)} clips: {is_same.sum()} same and {(~is_same).sum()} different pairs"
    )


if __name__ == "__main__":
    main()
