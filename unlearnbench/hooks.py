"""The hooks through which plugins register. Behaviour lives in the classes of `unlearnbench.contracts`."""

from collections.abc import Iterable
from dataclasses import dataclass

import pluggy

PROJECT = "unlearnbench"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@dataclass(frozen=True)
class Entry:
    """One plugin. A `target` written as "module:Class" is imported only when it is used."""

    name: str
    target: type | str
    summary: str = ""
    extra: str | None = None
    """The optional dependencies that it needs, named in the error if its import fails."""


@_hookspec
def register_backbones() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Text-to-speech models."""


@_hookspec
def register_methods() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Ways to make a backbone forget speakers."""


@_hookspec
def register_judges() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Models that turn a clip into an embedding, a transcript or a quality score."""


@_hookspec
def register_metrics() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Reductions of judged clips to figures."""
