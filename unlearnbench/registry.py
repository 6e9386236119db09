"""Find plugins. One that is broken is named, and does not stop the others."""

import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Literal

import pluggy

from unlearnbench import hooks
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.hooks import Entry
from unlearnbench.overrides import choices

type Kind = Literal["backbone", "method", "judge", "metric"]
KINDS: tuple[Kind, ...] = ("backbone", "method", "judge", "metric")


class Registry:
    """The installed plugins, and those in `files`."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.entries: dict[Kind, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.failures: list[str] = []
        self._contested: set[tuple[Kind, str]] = set()
        for point in entry_points(group=hooks.PROJECT):
            if failure := self._add(point.value, point.load):
                self.failures.append(failure)
        for file in dict.fromkeys(files):
            if failure := self._add(str(file), partial(_import_file, file)):
                raise UnlearnbenchError(failure)

    def _add(self, origin: str, load: Callable[[], object]) -> str | None:
        # A manager each, because one shared hook call would stop at the first plugin that raises.
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        try:
            manager.register(load())
            manager.check_pending()
            for kind in KINDS:
                for entries in getattr(manager.hook, f"register_{kind}s")():
                    for entry in entries:
                        if self.entries[kind].setdefault(entry.name.lower(), entry) != entry:
                            self._contested.add((kind, entry.name.lower()))
        except Exception as error:
            return f"The plugin {origin} is broken: {type(error).__name__}: {error}"
        return None

    def load(self, kind: Kind, name: str) -> type:
        if (entry := self.entries[kind].get(name.lower())) is None:
            lines = [f"Unknown {kind} '{name}'. {choices(name, self.entries[kind])}", *self.failures]
            raise UnlearnbenchError("\n".join(lines))
        if (kind, name.lower()) in self._contested:
            raise UnlearnbenchError(f"Two plugins register the {kind} '{name}'. Rename or remove one.")
        try:
            return pkgutil.resolve_name(entry.target) if isinstance(entry.target, str) else entry.target
        except Exception as error:
            advice = ""
            if entry.extra and isinstance(error, ImportError):
                advice = f' Install its extra: in a clone of unlearnbench, pip install ".[{entry.extra}]"'
            raise UnlearnbenchError(
                f"Cannot load the {kind} '{name}': {type(error).__name__}: {error}.{advice}"
            ) from error


def _import_file(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"unlearnbench_file_{file.stem.replace('.', '_')}", file)
    if spec is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # From the source, since bytecode goes stale when a file is edited within a second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
