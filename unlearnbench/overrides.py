"""Settings given as dotted keys, such as `method.sigma=0.06`, and the errors for wrong ones."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from unlearnbench.errors import UnlearnbenchError

type Tree = Mapping[str, Any]


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = merged(tree, value)
    return tree


def merged(base: Tree, overrides: Tree) -> dict[str, Any]:
    result = dict(base)
    for key, value in overrides.items():
        both_trees = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_trees else value
    return result


def choices(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(known)
    close = difflib.get_close_matches(wrong.lower(), names, n=1)
    hint = f"Did you mean '{close[0]}'? " if close else ""
    return f"{hint}Known: {', '.join(names) or 'none'}."


def validated[M: BaseModel](model: type[M], values: Tree, prefix: str, owner: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, (prefix, *fault["loc"])))
            if fault["type"] == "extra_forbidden":
                known = choices(str(fault["loc"][0]), model.model_fields) if len(fault["loc"]) == 1 else ""
                faults.append(f"Unknown setting {key} for {owner}. {known}".strip())
            elif fault["type"] == "missing":
                faults.append(f"The setting {key} is missing from {owner}.")
            else:
                faults.append(f"Wrong value {fault['input']!r} for {key} of {owner}: {fault['msg']}.")
        raise UnlearnbenchError("\n".join(faults)) from error
