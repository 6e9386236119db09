"""The built-in plugins. They use the same hooks and public API as anyone else's."""

import os

# Importing SpeechBrain would otherwise lower the precision of every matrix product on a GPU.
os.environ.setdefault("SB_DISABLE_QUIRKS", "allow_tf32")
