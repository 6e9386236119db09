"""`run`: every combination of methods, backbones and seeds on a benchmark."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from unlearnbench.configured import AnyMethod, Builder
from unlearnbench.defaults import BACKBONE, CACHE_FOLDER, OUT
from unlearnbench.devices import choose_device, repeatable_fp32
from unlearnbench.plan import make_plans
from unlearnbench.progress import Progress
from unlearnbench.records import BASELINE, RUN_FILE, read_run
from unlearnbench.registry import Registry
from unlearnbench.run_writer import record_run, run_name
from unlearnbench.store import Store
from unlearnbench.trial import Trial


def run(
    method: str | Sequence[str] = BASELINE,
    backbone: str | Sequence[str] = BACKBONE,
    *,
    benchmark: str | Path | None = None,
    corpus: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | Sequence[int] = 0,
    plugins: Sequence[str | Path] = (),
    out: str | Path = OUT,
    device: str = "auto",
    random_weights: bool = False,
    quiet: bool = False,
) -> list[Path]:
    """Fit, speak, judge and measure, and return the runs' folders. Work that `out` already holds is reused.

    `settings` has dotted keys, such as `{"method.sigma": 0.06}`. `random_weights` skips the self-check, and
    labels the figures in every table.
    """
    out = Path(out).expanduser()
    builder = Builder(Registry(map(Path, plugins)), choose_device(device))
    store, progress = Store(out / CACHE_FOLDER), Progress(quiet)
    methods, backbones = ([names] if isinstance(names, str) else names for names in (method, backbone))
    folder = Path(corpus).expanduser() if corpus else None
    folders = []
    with repeatable_fp32(builder.device):
        for plan in make_plans(
            builder, methods, backbones, benchmark, folder, settings or {}, store, progress
        ):
            for number in dict.fromkeys([seed] if isinstance(seed, int) else seed):
                trial = Trial(plan, number, random_weights, store, progress)
                folders += [_complete(trial, method, out) for method in plan.methods]
    return folders


def _complete(trial: Trial, method: AnyMethod, out: Path) -> Path:
    folder = out / run_name(trial, method)
    if not _is_final(folder):
        trial.announce(method)
        references = trial.references
        fits, outcome = trial.evaluate(method)
        record_run(
            folder, trial, method, fits, references if method.name == BASELINE else [*references, outcome]
        )
    return folder


def _is_final(folder: Path) -> bool:
    """A run with failed clips is not: they are tried again."""
    file = folder / RUN_FILE
    return file.exists() and not any(f.metric == "failures" and f.value for f in read_run(file).figures)
