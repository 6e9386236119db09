"""Each clip has one role, so that nothing a method learns from is also evaluated or enrolled."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from unlearnbench.corpus import read_lines
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.seeds import derive_seed

TRAIN = "train"
HELD_OUT_ROLES = ("evaluation", "enrolment", "attacker", "dev")
# Long enough for a 3 s prompt, and no longer than a sentence.
_PREFERRED_SECONDS = (3.5, 8.0)


def assign_roles(
    ids: Sequence[str], seconds: Mapping[str, float], counts: Mapping[str, int], max_train: int | None = None
) -> dict[str, str]:
    """Roles for one speaker's clips. They depend on no seed, so one backbone can train for every run."""
    shortest, longest = _PREFERRED_SECONDS

    def unsuitability(id: str) -> tuple[bool, float, int]:
        return seconds[id] < shortest, max(shortest - seconds[id], seconds[id] - longest, 0), derive_seed(id)

    roles = [role for role in HELD_OUT_ROLES for _ in range(counts[role])]
    held_out = sorted(sorted(ids, key=unsuitability)[: len(roles)], key=lambda id: derive_seed("role", id))
    train = sorted(set(ids).difference(held_out), key=derive_seed)[:max_train]
    return dict.fromkeys(train, TRAIN) | dict(zip(held_out, roles, strict=True))


def read_roles(path: Path) -> dict[str, str]:
    """Read a CSV file with the columns `id` and `role`."""
    roles: dict[str, str] = {}
    for row in _rows(path):
        id, role = row.get("id"), row.get("role", "").lower()
        if not id or role not in (TRAIN, *HELD_OUT_ROLES):
            raise UnlearnbenchError(
                f"{path} needs an id in each row, and a role among "
                f"{', '.join((TRAIN, *HELD_OUT_ROLES))}; one row is {row}."
            )
        if roles.setdefault(id, role) != role:
            raise UnlearnbenchError(f"{path} gives {id} two roles: {roles[id]} and {role}.")
    if not roles:
        raise UnlearnbenchError(f"{path} has no rows under a header with the columns id and role.")
    return roles


def _rows(path: Path) -> list[dict[str, str]]:
    """The rows under the header, which may follow a title and shows which separator is in use."""
    lines = read_lines(path)
    for separator in ",;\t":
        rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator))
        for row in rows:
            if {"id", "role"} <= set(header := [cell.lower() for cell in row]):
                return [dict(zip(header, cells, strict=False)) for cells in rows if any(cells)]
    return []
