"""What a folder of pocket's weights holds."""

from pathlib import Path

SHIPPED = Path(__file__).with_name("weights")
NETWORK = "pocket.safetensors"
LEXICON = "lexicon.txt.gz"
VOICES = "voices"
"""The one tensor in `NETWORK` that is not part of the network."""
