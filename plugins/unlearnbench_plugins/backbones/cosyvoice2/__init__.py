"""CosyVoice2-0.5B (Du et al., 2024)."""
