"""FireRedTTS, version 1 (Guo et al., 2024)."""

import os

# Importing SpeechBrain would otherwise lower the precision of every matrix product on a GPU.
os.environ.setdefault("SB_DISABLE_QUIRKS", "allow_tf32")
