"""A benchmark suite for speaker unlearning in zero-shot text-to-speech."""
