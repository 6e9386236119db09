"""`forget`: add one speaker to a run's fitted method. It happens wholly or not at all."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from filelock import FileLock

from unlearnbench.audio import Audio, read_speech, wav_bytes
from unlearnbench.checkpoint import Checkpoint, read_saved
from unlearnbench.configured import Builder, reward_judges
from unlearnbench.contracts.method import System, Task
from unlearnbench.devices import choose_device, repeatable_fp32
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.files import write_atomically
from unlearnbench.fitted_run import (
    SECTIONS,
    UPDATED_FILE,
    FittedRun,
    current_file,
    open_run,
    prompter_of,
    require_same_weights,
)
from unlearnbench.judging import verdicts_of
from unlearnbench.keys import key_of
from unlearnbench.plan import sections
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter
from unlearnbench.records import BASELINE
from unlearnbench.registry import Registry
from unlearnbench.roster import ROSTER_FILE, Clip, Roster, Speaker, mean_voice, training_speech
from unlearnbench.update_cost import measured_update
from unlearnbench.words import normalise

MAX_MINUTES = 30
_PIECE_SECONDS = 4
# A piece this much quieter than a recording's loudest is a pause, which must not be learned as the voice.
_PAUSE_LEVEL = 0.1
_NAME = re.compile(r"\w[\w .@-]{0,63}")


@dataclass(frozen=True)
class OptOut:
    speaker: str
    forget_speakers: int
    same_voice: str | None
    """A retain speaker who seems to be the same person, and is no longer trained on."""
    cost: Mapping[str, float]


def forget(
    run: str | Path,
    audio: str | Path | Sequence[str | Path],
    *,
    speaker: str | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
    quiet: bool = False,
) -> OptOut:
    """Protect the one person who speaks in `audio`. `speaker` names them, or picks one that the run knows."""
    if speaker is not None and not _NAME.fullmatch(speaker):
        raise UnlearnbenchError(f"The name {speaker!r} must be up to 64 letters, digits, spaces or . @ - _")
    pieces = _pieces(
        [Path(path).expanduser() for path in ([audio] if isinstance(audio, str | Path) else audio)]
    )
    builder = Builder(Registry(map(Path, plugins)), choose_device(device))
    fitted = open_run(builder, Path(run).expanduser(), None, sections(settings or {}, SECTIONS))
    if fitted.method.name == BASELINE:
        raise UnlearnbenchError(f"{run} holds only the unmodified backbone, which cannot forget anyone.")
    prompter = prompter_of(builder, fitted.benchmark, fitted.backbone)
    # The lock keeps two opt-outs at once from losing one.
    with FileLock(fitted.folder / ".lock"), repeatable_fp32(builder.device), ExitStack() as undo:
        earlier = _current_roster(fitted.folder)
        require_same_weights(fitted.rewards["speaker"], earlier.judge)
        newcomer = _newcomer(fitted, pieces)
        name = speaker or f"opt-out-{min(pieces)[:8]}"
        same_voice = None if name in earlier.retain else earlier.retained_as(newcomer.voice)
        roster = _with_newcomer(earlier, name, newcomer, same_voice)
        for clip in newcomer.clips:
            if not (path := fitted.folder / clip.path).exists():
                undo.callback(path.unlink, missing_ok=True)
                write_atomically(path, wav_bytes(pieces[clip.id]))
        cost = _update(
            fitted, roster, name, prompter, Progress(quiet), [pieces[c.id] for c in newcomer.clips]
        )
        undo.pop_all()
    return OptOut(name, len(roster.forget), same_voice, cost)


def _pieces(paths: Sequence[Path]) -> dict[str, Audio]:
    """By digest. A prompt is only the start of a clip, so long recordings are cut into several."""
    pieces: dict[str, Audio] = {}
    minutes = 0.0
    for path in paths:
        audio = read_speech(path, "recording")
        if (minutes := minutes + audio.seconds / 60) > MAX_MINUTES:
            raise UnlearnbenchError(f"The recordings pass the limit of {MAX_MINUTES} minutes at {path}.")
        parts = np.array_split(audio.samples, max(1, int(audio.seconds / _PIECE_SECONDS)))
        least = _PAUSE_LEVEL * max(part.std() for part in parts)
        loud = (Audio(part, audio.rate) for part in parts if part.std() >= least)
        pieces |= {piece.digest: piece for piece in loud if not piece.defect()}
    if not pieces:
        raise UnlearnbenchError("Give at least one recording of the speaker.")
    return pieces


def _current_roster(folder: Path) -> Roster:
    if (folder / UPDATED_FILE).exists():
        with safetensors.safe_open(folder / UPDATED_FILE, "pt") as file:
            return Roster.model_validate_json(file.metadata()["roster"])
    return Roster.model_validate_json((folder / ROSTER_FILE).read_bytes())


def _newcomer(fitted: FittedRun, pieces: Mapping[str, Audio]) -> Speaker:
    texts = dict.fromkeys(pieces, "")
    if fitted.method.plugin.update_reads_texts:
        heard = zip(pieces, verdicts_of(fitted.rewards["recogniser"].plugin, pieces.values()), strict=True)
        if not (texts := {id: text for id, text in heard if normalise(text)}):
            raise UnlearnbenchError(
                f"{fitted.method.name} needs speech, and no words were heard in the recordings."
            )
    embeddings = verdicts_of(fitted.rewards["speaker"].plugin, (pieces[id] for id in texts))
    clips = [Clip(id=id, text=text, path=Path("opt-outs", f"{id}.wav")) for id, text in texts.items()]
    return Speaker(voice=mean_voice(np.array(embeddings)), clips=clips)


def _with_newcomer(roster: Roster, name: str, newcomer: Speaker, same_voice: str | None) -> Roster:
    if known := roster.forget.get(name) or roster.retain.get(name):
        clips = {clip.id: clip for clip in (*newcomer.clips, *known.clips)}
        newcomer = Speaker(voice=known.voice, clips=list(clips.values()))
    if not (retain := {id: own for id, own in roster.retain.items() if id not in (name, same_voice)}):
        raise UnlearnbenchError("This is the run's last retain speaker, and a method needs at least one.")
    return Roster(judge=roster.judge, forget=roster.forget | {name: newcomer}, retain=retain)


def _update(
    fitted: FittedRun,
    roster: Roster,
    name: str,
    prompter: Prompter,
    progress: Progress,
    given: Sequence[Audio],
) -> dict[str, float]:
    folder, method, backbone = fitted.folder, fitted.method.plugin, fitted.backbone.plugin
    judges, written = reward_judges(fitted.rewards), roster.model_dump_json()
    checkpoint = Checkpoint(folder / f".{key_of(written, fitted.method.record.key)[:16]}.checkpoint")
    sides = training_speech(roster.forget, folder), training_speech(roster.retain, folder)
    task = Task(backbone, *sides, judges, prompter, fitted.seed, checkpoint, progress)
    updated, cost = measured_update(method, task, read_saved(current_file(folder), method.device), [name])
    tensors = {key: tensor.detach().to(method.device) for key, tensor in updated.tensors.items()}
    _require_open_gate(method.load(tensors, backbone, judges), prompter, given)
    Checkpoint(folder / UPDATED_FILE).save(tensors, {"roster": written})
    checkpoint.path.unlink(missing_ok=True)
    return cost


@torch.no_grad()
def _require_open_gate(system: System, prompter: Prompter, given: Sequence[Audio]) -> None:
    if not system.has_gate:
        return
    missed = sum(not system.gate(prompter.of(audio)) for audio in given)
    if missed > len(given) // 10:
        raise UnlearnbenchError(
            f"The speaker was not added: the updated gate misses {missed} of their {len(given)} clips. "
            "If the run retains this person, name their id with --speaker; else give more or clearer speech."
        )
