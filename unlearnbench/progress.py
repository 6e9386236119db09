"""Progress bars with time left, on standard error."""

import time
from collections.abc import Iterable, Iterator, Sequence

import rich.progress
from rich.console import Console
from rich.markup import escape


class Progress:
    """Shows each stage as a bar, and remembers how long it took."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet)
        self._seconds: dict[str, float] = {}

    @property
    def is_quiet(self) -> bool:
        return self._console.quiet

    def track[T](self, items: Sequence[T], description: str) -> Iterator[T]:
        return self.stream(items, len(items), description) if items else iter(())

    def stream[T](self, items: Iterable[T], total: int | None, description: str) -> Iterator[T]:
        started = time.monotonic()
        with rich.progress.Progress(
            rich.progress.TextColumn(escape(description).replace("{", "{{").replace("}", "}}")),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            refresh_per_second=2,
            speed_estimate_period=120,
        ) as bar:
            yield from bar.track(items, total)
        self._seconds[description] = self._seconds.get(description, 0.0) + time.monotonic() - started

    def take_seconds(self) -> dict[str, float]:
        """The time of each stage since the last call."""
        seconds, self._seconds = self._seconds, {}
        return seconds

    def say(self, message: str) -> None:
        self._console.print(message, markup=False, highlight=False, soft_wrap=True)
