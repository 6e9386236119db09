"""The process's main memory: how glibc keeps it, and how much a piece of work takes."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_POLL_SECONDS = 0.02


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Or every large tensor is mapped afresh. This lasts, so only the command line calls it."""
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@contextmanager
def resident_sizes() -> Iterator[list[int]]:
    """The process's size in bytes, sampled from start to end. The system's own peak cannot be reset."""
    if libc := _glibc():
        libc.malloc_trim(0)  # or memory that earlier work freed would hide the rise
    process, is_over = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def poll() -> None:
        while not is_over.wait(_POLL_SECONDS):
            sizes.append(process.memory_info().rss)

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield sizes
    finally:
        is_over.set()
        thread.join()
