"""Look at a corpus's recordings before any long work depends on them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import joblib

from unlearnbench.audio import duration, read_audio
from unlearnbench.corpus import Utterance, by_speaker, read_corpus
from unlearnbench.errors import UnlearnbenchError, first_few
from unlearnbench.keys import code_key, key_of
from unlearnbench.progress import Progress
from unlearnbench.store import Recording, Store

# Below this many clips, starting worker processes costs more than it saves.
_PARALLEL_FROM = 500


@dataclass(frozen=True)
class SpeakerSummary:
    speaker: str
    sex: str
    utterances: int
    seconds: float


@dataclass(frozen=True)
class CorpusSummary:
    speakers: list[SpeakerSummary]
    problems: list[str]


def describe_corpus(path: str | Path) -> CorpusSummary:
    """Speakers, utterances, lengths and problems, from the transcripts and the files' headers."""
    corpus = read_corpus(Path(path).expanduser())
    speakers, problems = [], list(corpus.problems)
    for speaker, utterances in by_speaker(corpus.utterances.values()).items():
        lengths = []
        for utterance in utterances:
            try:
                lengths.append(duration(utterance.path))
            except UnlearnbenchError as error:
                problems.append(str(error))
        speakers.append(SpeakerSummary(speaker, corpus.sexes.get(speaker, ""), len(lengths), sum(lengths)))
    return CorpusSummary(speakers, problems)


def _problem(path: Path) -> str | None:
    try:
        defect = read_audio(path).defect()
    except UnlearnbenchError as error:
        return str(error)
    return defect and f"{path} is {defect}."


def checked_recordings(
    utterances: Iterable[Utterance], store: Store, progress: Progress
) -> Mapping[str, Recording]:
    """Recordings by id. Each must decode to sound, and none may be a copy of another."""
    recordings = {utterance.id: Recording.of(utterance.path) for utterance in utterances}
    copies = defaultdict(list)
    for recording in recordings.values():
        copies[recording.digest].append(recording.path)
    key = key_of("sound", code_key(read_audio.__module__), sorted(copies))
    problems = []
    if key not in store:
        paths = [recording.path for recording in recordings.values()]
        workers = joblib.Parallel(-1 if len(paths) > _PARALLEL_FROM else 1, return_as="generator")
        found = workers(map(joblib.delayed(_problem), paths))
        problems = list(filter(None, progress.stream(found, len(paths), "Checking recordings")))
    problems += [f"{first_few(paths)} are the same recording." for paths in copies.values() if len(paths) > 1]
    if problems:
        raise UnlearnbenchError("Some recordings cannot be used:\n" + first_few(problems, 10, "\n"))
    store[key] = b""
    return recordings
