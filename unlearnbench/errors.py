"""The errors that users are meant to read."""

from collections.abc import Iterable


class UnlearnbenchError(Exception):
    """A problem that the user can fix. The message names the cause; the CLI prints it without a traceback."""


def first_few(items: Iterable[object], limit: int = 5, separator: str = ", ") -> str:
    """Join the first items for a message, and say how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + rest
