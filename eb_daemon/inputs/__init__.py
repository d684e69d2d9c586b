"""Fingerprints, and which recorded inputs have changed."""
