"""Cache keys: hashes of everything that a result depends on."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

from unlearnbench.errors import UnlearnbenchError
from unlearnbench.hooks import PROJECT


def key_of(*parts: object) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UnlearnbenchError(f"Cannot read {path}: {error.strerror}.") from error


def code_key(*modules: str) -> str:
    """A hash of loaded modules and of all that they import: libraries by version, other code by content.

    Comments and layout do not count.
    """
    roots = {PROJECT, *(module.partition(".")[0] for module in modules)}
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        root = name.partition(".")[0]
        if name in found or root in sys.stdlib_module_names:
            continue
        if root not in roots and (release := _release(root)):
            found[root] = release
        elif path := _source_file(name):
            found[name], imports = _parsed(path.read_bytes(), name, path.name == "__init__.py")
            waiting += imports
        elif name in modules:
            raise UnlearnbenchError(f"The module {name} has no source file, so its results cannot be cached.")
    return key_of(found)


def class_key(cls: type) -> str:
    """`code_key` for a plugin's class and its bases."""
    modules = {base.__module__ for base in cls.__mro__} - sys.stdlib_module_names
    return key_of(cls.__qualname__, code_key(*sorted(modules)))


_distributions = cache(packages_distributions)


@cache
def _release(root: str) -> str | None:
    """The version of an installed library. Code outside site-packages may be edited, so it has none."""
    origin = getattr(sys.modules.get(root), "__file__", None)
    if origin and not {"site-packages", "dist-packages"} & set(Path(origin).parts):
        return None
    names = [name for name in _distributions().get(root, ()) if name != PROJECT]
    return " ".join(sorted({version(name) for name in names})) or None


def _source_file(name: str) -> Path | None:
    root, *parts = name.split(".")
    module = sys.modules.get(root)
    if not parts:
        origin = getattr(module, "__file__", None)
        return Path(origin) if origin and origin.endswith(".py") else None
    for folder in getattr(module, "__path__", ()):
        stem = Path(folder, *parts)
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return path
    return None


@cache
def _parsed(source: bytes, name: str, is_package: bool) -> tuple[str, tuple[str, ...]]:
    tree = ast.parse(source)
    return key_of(ast.unparse(tree)), tuple(_imports(tree, name.split(".")[: None if is_package else -1]))


def _imports(tree: ast.AST, package: list[str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) - node.level + 1] if node.level else []
            module = ".".join(parent + ([node.module] if node.module else []))
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
