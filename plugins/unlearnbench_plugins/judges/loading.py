"""Find a judge's weights, and name the judge after them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from unlearnbench.keys import file_digest
from unlearnbench.weights import locate, read_tensors

type Renames = Sequence[tuple[str, str]]

WEIGHT_NORM_RENAMES = (
    (r"weight_g$", "parametrizations.weight.original0"),
    (r"weight_v$", "parametrizations.weight.original1"),
)


def locate_nested(source: str, path: str) -> Path:
    """The file at `path` in a hub repository or a copy of it. A folder may also hold it at its top."""
    at_top = Path(source).expanduser() / Path(path).name
    return at_top if at_top.is_file() else locate(source, path)


def read_state(path: Path) -> dict[str, Tensor]:
    """A checkpoint's tensors, which training code often stores under the key `model`."""
    content = read_tensors(path)
    return content["model"] if isinstance(content.get("model"), dict) else content


def rename(name: str, renames: Renames) -> str:
    """Apply each (pattern, replacement) in turn."""
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def label_weights(judge: str, source: str, file: Path, known: Mapping[str, str] | None = None) -> str:
    """A hub name identifies weights. A folder's name does not, so the start of their SHA-256 is used.

    `known` gives plainer labels for some hub names and hashes.
    """
    known = known or {}
    if not Path(source).expanduser().is_dir():
        return known.get(source, f"{judge}:{source}")
    digest = file_digest(file)[:8]
    return known.get(digest, f"{judge}-{digest}")
