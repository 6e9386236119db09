"""Corpus WER of the Whisper judge on a LibriSpeech subset, to compare with published figures.

python benchmarks/whisper_accuracy.py LibriSpeech/test-clean --weights openai/whisper-tiny

Transcripts are kept under `--cache` as they are made, so the same command resumes.
"""

import argparse
import hashlib
import inspect
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import batched
from pathlib import Path

import torch

from unlearnbench.audio import read_audio
from unlearnbench.contracts.judge import JUDGE_RATE
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.files import write_atomically
from unlearnbench.progress import Progress
from unlearnbench.words import NORMALISER, word_errors
from unlearnbench_plugins.judges.whisper import Whisper, WhisperSettings
from unlearnbench_plugins.judges.whisper_decoding import decode_greedily

CLIPS_PER_JOB = 20
load_judge = cache(Whisper)


def read_references(folder: Path) -> dict[Path, str]:
    references = {}
    for listing in sorted(folder.rglob("*.trans.txt")):
        for line in listing.read_text().splitlines():
            name, _, text = line.partition(" ")
            references[listing.with_name(f"{name}.flac")] = text
    if not references:
        raise UnlearnbenchError(f"{folder} holds no LibriSpeech transcripts (*.trans.txt).")
    if missing := [path for path in references if not path.is_file()]:
        raise UnlearnbenchError(f"{len(missing)} recordings are missing, among them {missing[0]}.")
    return references


def digest(paths: list[Path], extra: str = "") -> str:
    total = hashlib.sha256(extra.encode())
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


def transcribe(settings: WhisperSettings, device: str, paths: list[Path], folder: Path) -> list[str]:
    stored = folder / f"{digest(paths)}.json"
    if not stored.is_file():
        clips = [torch.from_numpy(read_audio(path).at(JUDGE_RATE).samples) for path in paths]
        write_atomically(stored, json.dumps(load_judge(settings, device).transcribe(clips)))
    return list(json.loads(stored.read_text()))


def measure(corpus: Path, judge: Whisper, cache_folder: Path, workers: int) -> dict[str, object]:
    references = read_references(corpus)
    code = [Path(inspect.getfile(part)) for part in (Whisper, decode_greedily)]
    folder = cache_folder / digest([*judge.weight_files(), *code], judge.label)
    # A file's size stands for its length, and clips of one length decode fastest together.
    paths = sorted(references, key=lambda path: path.stat().st_size)
    threads = max(1, torch.get_num_threads() // workers)
    with ProcessPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads,)) as pool:
        jobs = [
            pool.submit(transcribe, judge.settings, judge.device, list(batch), folder)
            for batch in batched(paths, CLIPS_PER_JOB, strict=False)
        ]
        try:
            texts = [text for job in Progress().track(jobs, judge.label) for text in job.result()]
        finally:
            pool.shutdown(cancel_futures=True)
    errors = [word_errors(references[path], text) for path, text in zip(paths, texts, strict=True)]
    edits, words = sum(error.edits for error in errors), sum(error.words for error in errors)
    return {
        "judge": judge.label,
        "normaliser": NORMALISER,
        "clips": len(paths),
        "edits": edits,
        "words": words,
        "wer": edits / words,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder such as LibriSpeech/test-clean")
    parser.add_argument("--weights", default="openai/whisper-tiny", help="a hub name or a folder")
    parser.add_argument("--window-seconds", type=float, default=30)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--workers", type=int, default=1, help="processes that share the CPU's threads")
    parser.add_argument("--cache", type=Path, default=Path("runs/whisper-accuracy"))
    options = parser.parse_args()
    settings = WhisperSettings(weights=options.weights, window_seconds=options.window_seconds)
    try:
        result = measure(options.corpus, Whisper(settings, options.device), options.cache, options.workers)
    except UnlearnbenchError as error:
        sys.exit(str(error))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
