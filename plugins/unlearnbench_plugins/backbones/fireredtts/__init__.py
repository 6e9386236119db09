"""FireRedTTS, version 1 (Guo et al., 2024)."""
