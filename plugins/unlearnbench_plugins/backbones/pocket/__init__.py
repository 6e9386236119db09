"""A small voice-cloning model that runs on any CPU; see docs/pocket.md."""
