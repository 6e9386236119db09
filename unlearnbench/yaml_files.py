"""Definitions in YAML, found by a built-in name or by path."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from unlearnbench.errors import UnlearnbenchError


def built_in(package: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files(package))).glob("*.yaml"))}


def read_definition(
    kind: str, name_or_file: str | Path, known: dict[str, Path]
) -> tuple[Path, dict[str, Any]]:
    path = known.get(str(name_or_file).lower(), Path(name_or_file).expanduser())
    if not path.is_file():
        raise UnlearnbenchError(
            f"Unknown {kind} '{name_or_file}': it is not a file, nor one of {', '.join(known)}."
        )
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise UnlearnbenchError(f"Cannot read the {kind} {path}: {error}") from error
    if not isinstance(content, dict):
        raise UnlearnbenchError(f"The {kind} {path} must be a YAML mapping of settings.")
    return path, content
