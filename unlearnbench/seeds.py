"""Seeds derived from names, so that no result depends on order or batching."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that depends only on `parts`, such as a run's seed and a clip's id."""
    digest = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
