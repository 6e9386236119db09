"""Choosing among a speaker's training clips."""

from collections.abc import Sequence


def spread[T](items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count`, evenly spaced, since neighbours in a corpus share a recording session."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
