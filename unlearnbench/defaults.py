"""Defaults that the commands and the Python functions share."""

BACKBONE = "pocket"
OUT = "runs"
CACHE_FOLDER = ".cache"
