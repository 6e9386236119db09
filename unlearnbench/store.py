"""Results by key, shared by all runs in one folder. Entries are written atomically and never change."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unlearnbench.files import write_atomically
from unlearnbench.keys import file_digest


@dataclass(frozen=True)
class Recording:
    """An audio file, known to later stages by its content."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path, file_digest(path))


@dataclass(frozen=True)
class Store:
    root: Path

    def path(self, key: str) -> Path:
        return self.root / key[:2] / key[2:]

    def __contains__(self, key: str) -> bool:
        return self.path(key).exists()

    def __getitem__(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def __setitem__(self, key: str, content: bytes | str) -> None:
        write_atomically(self.path(key), content)
