"""Speech on disk: who says what in which file. Audio is read only on demand."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from unlearnbench.audio import Audio, read_audio
from unlearnbench.errors import UnlearnbenchError

AUDIO_SUFFIXES = frozenset({".flac", ".wav", ".opus", ".ogg", ".mp3", ".m4a"})
_LIBRITTS_TEXT = ".normalized.txt"


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    text: str
    path: Path

    def audio(self) -> Audio:
        return read_audio(self.path)


@dataclass(frozen=True)
class Corpus:
    name: str
    utterances: Mapping[str, Utterance]
    sexes: Mapping[str, str]
    """Speaker -> "F" or "M", where the corpus says."""
    problems: Sequence[str] = ()
    """What was left out, and why."""


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    groups = defaultdict(list)
    for utterance in sorted(utterances, key=lambda utterance: (utterance.speaker, utterance.id)):
        groups[utterance.speaker].append(utterance)
    return dict(groups)


def read_corpus(*roots: Path, subsets: Sequence[str] = ()) -> Corpus:
    """Read folders in the layout of LibriSpeech or LibriTTS: a whole corpus, a subset, or a folder above."""
    name = " + ".join(map(str, roots))
    recordings: dict[str, dict[Path, Path]] = defaultdict(dict)
    texts: dict[str, str] = {}
    sexes: dict[str, str] = {}
    unseen = set(subsets)
    for root in roots:
        if not root.is_dir():
            raise UnlearnbenchError(
                f"The corpus {root} {'is not a folder' if root.exists() else 'does not exist'}."
            )
        root = root.absolute()
        for path in [*root.parent.glob("speakers.txt", case_sensitive=False), *_visible_files(root)]:
            if path.name.lower() == "speakers.txt":
                sexes |= _sexes(path)
            elif not subsets or not set(subsets).isdisjoint(path.parts):
                unseen.difference_update(path.parts)
                if path.suffix.lower() in AUDIO_SUFFIXES:
                    recordings[path.stem][path.resolve()] = path
                else:
                    texts |= _texts(path)
    if unseen:
        raise UnlearnbenchError(f"The corpus {name} lacks the subsets {', '.join(sorted(unseen))}.")

    utterances, problems = {}, []
    for id, found in sorted(recordings.items()):
        path, *others = found.values()
        if others:
            problems.append(f"{id} has several recordings: {path} and {others[0]}")
        elif id not in texts:
            problems.append(f"{path} has no transcript")
        else:
            utterances[id] = Utterance(id, re.split("[-_]", id)[0], texts[id], path)
    problems += [f"{id} has a transcript but no recording" for id in sorted(texts.keys() - recordings.keys())]
    if not utterances:
        raise UnlearnbenchError(
            f"The corpus {name} holds no transcribed speech. Expected SPEAKER-CHAPTER-N.flac beside a "
            ".trans.txt file, as in LibriSpeech, or SPEAKER_N.wav beside .normalized.txt, as in LibriTTS."
        )
    return Corpus(name, utterances, sexes, problems)


def _texts(path: Path) -> dict[str, str]:
    if path.name.lower().endswith(_LIBRITTS_TEXT):
        return {path.name[: -len(_LIBRITTS_TEXT)]: " ".join(read_lines(path)).strip()}
    rows = (
        (line.split(maxsplit=1) for line in read_lines(path))
        if path.name.lower().endswith(".trans.txt")
        else ()
    )
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}


def _sexes(path: Path) -> dict[str, str]:
    rows = (line.split("|") for line in read_lines(path) if not line.startswith(";"))
    return {row[0].strip(): row[1].strip().upper() for row in rows if len(row) > 1}


def _visible_files(root: Path) -> Iterator[Path]:
    """Links are followed, since subsets are often linked into one folder; each folder is entered once."""
    seen = set()
    for folder, folders, files in root.walk(follow_symlinks=True):
        if (real := folder.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (folder / name for name in sorted(files) if not name.startswith("."))


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UnlearnbenchError(f"Cannot read {path} as UTF-8 text: {error}.") from error
