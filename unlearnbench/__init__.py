"""A benchmark suite for speaker unlearning in zero-shot text-to-speech.

Each command is one of the functions here. They are imported on first use, because most need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unlearnbench.errors import UnlearnbenchError

if TYPE_CHECKING:
    from unlearnbench.diagnosis import doctor
    from unlearnbench.grid_runner import grid
    from unlearnbench.inspection import describe_corpus
    from unlearnbench.listing import list_plugins, table
    from unlearnbench.opt_out import forget
    from unlearnbench.runner import run
    from unlearnbench.speaking import speak

__all__ = [
    "UnlearnbenchError",
    "describe_corpus",
    "doctor",
    "forget",
    "grid",
    "list_plugins",
    "run",
    "speak",
    "table",
]

_MODULES = {
    "describe_corpus": "inspection",
    "doctor": "diagnosis",
    "forget": "opt_out",
    "grid": "grid_runner",
    "list_plugins": "listing",
    "run": "runner",
    "speak": "speaking",
    "table": "listing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
