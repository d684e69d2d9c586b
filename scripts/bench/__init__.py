"""Benchmarks. Each compares us with a reference in the same run, and reports the ratio."""
