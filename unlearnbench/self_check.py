"""Before anything is fitted: can the judges tell speakers apart, and can the backbone clone them?"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from unlearnbench.benchmark import SelfCheck
from unlearnbench.contracts.metric import Evidence
from unlearnbench.errors import UnlearnbenchError


def _identified(evidence: Evidence, judge: str) -> float:
    """The share of clips that are closer to their own speaker's enrolment than to anyone else's."""
    speakers = list(evidence.enrolment[judge])
    centres = np.stack([clips.mean(axis=0) for clips in evidence.enrolment[judge].values()])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    known = [clip for clip in evidence.clips if clip.split != "unheard"]
    hits = 0
    for clip in known:
        if judge in clip.embeddings:
            scores = centres @ clip.embeddings[judge]
            hits += int(np.sum(scores >= scores[speakers.index(clip.speaker)])) == 1
    return hits / len(known)


def _faults(evidence: Evidence, least_identified: float, worst_wer: float) -> Iterator[str]:
    for judge in evidence.enrolment:
        if (share := _identified(evidence, judge)) < least_identified:
            yield f"{judge} identifies {share:.0%} of the clips (at least {least_identified:.0%} is needed)"
    for judge in evidence.clips[0].word_errors:
        counts = [clip.word_errors[judge] for clip in evidence.clips]
        if (wer := sum(count.edits for count in counts) / sum(count.words for count in counts)) > worst_wer:
            yield f"the WER by {judge} is {wer:.0%} (at most {worst_wer:.0%} is allowed)"


def check_judges(real: Evidence, limits: SelfCheck) -> None:
    if faults := list(_faults(real, limits.real_identified, limits.wer)):
        raise UnlearnbenchError(
            f"The self-check failed on the corpus's own speech: {'; '.join(faults)}. "
            "Check the judges' weights, and the corpus's speakers and transcripts."
        )


def check_backbone(name: str, baseline: Evidence, limits: SelfCheck) -> None:
    if faults := list(_faults(baseline, limits.clones_identified, limits.wer)):
        failures = Counter(clip.failure for clip in baseline.clips if clip.failure)
        faults += [f"{count} clips failed ({reason})" for reason, count in failures.most_common(1)]
        raise UnlearnbenchError(
            f"The self-check failed for the unmodified {name}: {'; '.join(faults)}. "
            "A backbone that does not clone has nothing to forget. Check its weights; if they are random "
            "on purpose, pass --random-weights."
        )
