"""Speech on disk: who says what in which file. Audio is read only on demand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from unlearnbench.audio import Audio, read_audio
from unlearnbench.errors import UnlearnbenchError

AUDIO_SUFFIXES = frozenset({".flac", ".wav", ".opus", ".ogg", ".mp3", ".m4a"})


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
    root: Path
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


def read_corpus(root: Path) -> Corpus:
    """Read a folder in LibriSpeech's layout: the whole corpus, one subset, or a folder above them."""
    if not root.is_dir():
        raise UnlearnbenchError(
            f"The corpus {root} {'is not a folder' if root.exists() else 'does not exist'}."
        )
    recordings: dict[str, list[Path]] = defaultdict(list)
    texts: dict[str, str] = {}
    sexes: dict[str, str] = {}
    for path in [*root.parent.glob("SPEAKERS.TXT"), *_visible_files(root)]:
        name = path.name.lower()
        if path.suffix.lower() in AUDIO_SUFFIXES:
            recordings[path.stem].append(path)
        elif name.endswith(".trans.txt"):
            rows = (line.split(maxsplit=1) for line in read_lines(path))
            texts.update((row[0], row[1].strip()) for row in rows if len(row) == 2)
        elif name == "speakers.txt":
            rows = (line.split("|") for line in read_lines(path) if not line.startswith(";"))
            sexes.update((row[0].strip(), row[1].strip().upper()) for row in rows if len(row) > 1)

    utterances, problems = {}, []
    for id, paths in sorted(recordings.items()):
        if len({path.resolve() for path in paths} if len(paths) > 1 else paths) > 1:
            problems.append(f"{id} has several recordings: {', '.join(map(str, paths))}")
        elif id not in texts:
            problems.append(f"{paths[0]} has no transcript")
        else:
            utterances[id] = Utterance(id, id.split("-")[0], texts[id], paths[0])
    problems += [f"{id} has a transcript but no recording" for id in sorted(texts.keys() - recordings.keys())]
    if not utterances:
        raise UnlearnbenchError(
            f"The corpus {root} holds no transcribed speech. Expected LibriSpeech's layout: "
            "SPEAKER-CHAPTER-N.flac files beside SPEAKER-CHAPTER.trans.txt."
        )
    return Corpus(root, utterances, sexes, problems)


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
