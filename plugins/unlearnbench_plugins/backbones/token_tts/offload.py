"""Keep a large frozen network out of GPU memory while it is idle."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

from torch import nn


class Offloaded[M: nn.Module]:
    """The network lives on the CPU, and a copy of it on the device from `fetch` until `release`.

    Releasing only drops the copy, so it moves no data and does not wait for the device.
    """

    def __init__(self, load: Callable[[], M], device: str) -> None:
        self._load, self._device = load, device
        self._copy: M | None = None

    @cached_property
    def _original(self) -> M:
        return self._load()

    def fetch(self) -> M:
        if self._device == "cpu":
            return self._original
        if self._copy is None:
            # Given these in its memo, deepcopy makes no second copy on the CPU.
            moved: dict[int, Any] = {id(b): b.to(self._device) for b in self._original.buffers()}
            moved |= {id(p): nn.Parameter(p.to(self._device), False) for p in self._original.parameters()}
            self._copy = copy.deepcopy(self._original, moved)
        return self._copy

    def release(self) -> None:
        self._copy = None
