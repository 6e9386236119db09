"""Clips grouped by split."""

from collections.abc import Iterator, Sequence

from unlearnbench.contracts.metric import GateDecision, JudgedClip, Split


def by_split[C: (JudgedClip, GateDecision)](clips: Sequence[C]) -> Iterator[tuple[Split, list[C]]]:
    for split in sorted({clip.split for clip in clips}):
        yield split, [clip for clip in clips if clip.split == split]
