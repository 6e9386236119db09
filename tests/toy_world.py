"""A corpus and a benchmark for the toy plugins, and runs on them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import torch
import toy_plugins

import unlearnbench
from unlearnbench.audio import Audio, wav_bytes
from unlearnbench.records import RUN_FILE, read_run

BENCHMARK = """
name: toy
clips: {evaluation: 2, enrolment: 2, attacker: 0, dev: 2, train: 3}
unheard: [111]
forget: {speakers: 4, clips: 2}
retain: {speakers: 3, clips: 2}
galleries: [5, 10]
judges: {voice: {plugin: tones}, words: {plugin: parrot}, quality: {plugin: evenness}}
rewards: {speaker: {plugin: tones}, recogniser: {plugin: parrot}, quality: {plugin: evenness}}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
methods:
  guard: {updates: 12, gate_steps: 300}
  trus: {gate_steps: 300}
  noise: {gate_steps: 300}
  prompt-swap: {gate_steps: 300}
"""


def write_voice(path, voice):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav_bytes(Audio(toy_plugins.sound(voice).numpy(), toy_plugins.RATE)))


@dataclass
class World:
    root: Path

    def __post_init__(self):
        self.corpus, self.benchmark, self.out = (
            self.root / "my corpus",
            self.root / "toy.yaml",
            self.root / "runs",
        )
        self.benchmark.write_text(BENCHMARK)
        sys.modules.pop("unlearnbench_file_toy_plugins", None)
        generator = torch.Generator().manual_seed(0)
        for speaker in range(100, 112):
            voice, ids = (
                torch.randn(toy_plugins.TONES, generator=generator),
                [f"{speaker}-1-{n}" for n in range(9)],
            )
            folder = self.corpus / str(speaker) / "1"
            for id in ids:
                write_voice(folder / f"{id}.wav", voice + 0.1 * torch.randn(voice.shape, generator=generator))
            (folder / f"{speaker}-1.trans.txt").write_text(
                "".join(f"{id} {toy_plugins.TEXT}\n" for id in ids)
            )
        sexes = "".join(f"{speaker} | {'FM'[speaker % 2]} | toy | 1 | -\n" for speaker in range(100, 112))
        (self.corpus / "SPEAKERS.TXT").write_text(";ID | SEX\n" + sexes)

    def run(self, method="none", settings=None, **options):
        defaults = {"benchmark": self.benchmark, "corpus": self.corpus, "out": self.out, "quiet": True}
        (folder,) = unlearnbench.run(
            method, "toy", settings=settings, plugins=[toy_plugins.__file__], **defaults | options
        )
        return folder

    def arguments(self, *more):
        options = {"backbone": "toy", "benchmark": self.benchmark, "corpus": self.corpus, "out": self.out}
        pairs = (options | {"plugin": toy_plugins.__file__}).items()
        return ["run", *(f"--{name}={value}" for name, value in pairs), *more]

    @property
    def calls(self):
        """What the last run asked of the toy models; each run loads the plugin file afresh."""
        return getattr(sys.modules.get("unlearnbench_file_toy_plugins"), "CALLS", {})


def figures(folder):
    return {(f.method, f.metric, f.split): f.value for f in read_run(folder / RUN_FILE).figures}
