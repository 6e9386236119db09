"""Defaults that the commands and the Python functions share."""

BACKBONE = "pocket"
DEMO = "demo"
OUT = "runs"
CACHE_FOLDER = ".cache"
