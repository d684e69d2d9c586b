"""Real projects' test suites, and changes to them, for the benchmark and the soak of `pytest`."""
