"""Tools for developing eb-daemon: benchmarks, parity with eval-banana, generated files."""
