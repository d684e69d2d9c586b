"""Answers requests about the cases of a check."""
