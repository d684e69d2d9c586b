"""The shared nouns: check, config, outcome, input, verdict and problem."""
