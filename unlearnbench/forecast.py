"""What a run tells the user before it starts: what it will download, and about how long it will take."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from unlearnbench.benchmark import Archive
from unlearnbench.contracts.plugin import Plugin
from unlearnbench.downloads import corpus_home, missing_archives
from unlearnbench.weights import download_size, missing_files


def describe_downloads(plugins: Iterable[Plugin[Any]], archives: Sequence[Archive]) -> list[str]:
    """A line for each hub repository, and one for the corpus; none if everything is at hand."""
    sizes: dict[str, list[int | None]] = defaultdict(list)
    for source, filename in dict.fromkeys(file for plugin in plugins for file in missing_files(plugin)):
        sizes[source].append(download_size(source, filename))
    lines = [
        f"To download: {source} from the hub, "
        + ("size unknown." if None in own else f"{sum(filter(None, own)) / 1e9:.2f} GB.")
        for source, own in sizes.items()
    ]
    if missing := missing_archives(archives):
        lines.append(
            f"To download: {sum(archive.gigabytes for archive in missing):.1f} GB of speech, "
            f"to {corpus_home()}. With --corpus, your own copy is used."
        )
    return lines


@torch.no_grad()
def seconds_of(work: Callable[[], object]) -> float:
    """`work` must wait for its results, as copying them to the CPU does. Its first call loads networks."""
    work()
    started = time.monotonic()
    work()
    return time.monotonic() - started


def roughly(seconds: float) -> str:
    if seconds < 90:
        return "a minute or so"
    return f"about {seconds / 60:.0f} minutes" if seconds < 7200 else f"about {seconds / 3600:.0f} hours"
