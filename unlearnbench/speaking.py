"""`speak`: one sentence in a prompt's voice, from the unmodified backbone or through a fitted method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from unlearnbench.audio import Audio, read_speech, wav_bytes
from unlearnbench.benchmark import load_benchmark
from unlearnbench.configured import Builder, reward_judges
from unlearnbench.defaults import BACKBONE
from unlearnbench.devices import choose_device, repeatable_fp32
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.files import write_atomically
from unlearnbench.fitted_run import SECTIONS, current_file, open_run, prompter_of, rewards_of
from unlearnbench.fitting import load_system
from unlearnbench.plan import sections
from unlearnbench.records import BASELINE
from unlearnbench.registry import Registry


def speak(
    text: str,
    prompt: str | Path | None = None,
    *,
    out: str | Path | None = None,
    run: str | Path | None = None,
    backbone: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
) -> Audio:
    """Say `text`, and write it to `out` as WAV if that is given. The prompt is cut as a benchmark's are."""
    builder = Builder(Registry(map(Path, plugins)), choose_device(device))
    given = sections(settings or {}, SECTIONS)
    recording = read_speech(Path(prompt).expanduser(), "prompt") if prompt else None
    target = _target(Path(out).expanduser(), prompt) if out else None
    with repeatable_fp32(builder.device), torch.no_grad():
        if run:
            fitted = open_run(builder, Path(run).expanduser(), backbone, given)
            model, benchmark = fitted.backbone, fitted.benchmark
            system = load_system(fitted.method, model, fitted.rewards, current_file(fitted.folder))
        else:
            model = builder.backbone(backbone or BACKBONE, given["backbone"])
            benchmark = load_benchmark(model.plugin.default_benchmark)
            rewards = reward_judges(rewards_of(builder, benchmark, given))
            system = builder.method(BASELINE, {}).plugin.load({}, model.plugin, rewards)
        audio = system.speak(
            prompter_of(builder, benchmark, model).of(recording) if recording else None, text, seed
        )
    if defect := audio.defect(min_seconds=0.05):
        raise UnlearnbenchError(
            f"The speech that {model.name} made of {text[:60]!r} is {defect}. Check its weights."
        )
    if target:
        write_atomically(target, wav_bytes(audio))
    return audio


def _target(out: Path, prompt: str | Path | None) -> Path:
    if out.suffix.lower() != ".wav" or out.is_dir():
        raise UnlearnbenchError(f"The output {out} must be a .wav file.")
    if prompt and out.exists() and out.samefile(Path(prompt).expanduser()):
        raise UnlearnbenchError(f"The output {out} would overwrite the prompt.")
    return out
