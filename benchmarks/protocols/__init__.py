"""The built-in benchmarks, as data."""
