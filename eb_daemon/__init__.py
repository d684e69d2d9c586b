"""Keeps the verdicts of a project's eval checks current while it is edited."""

__version__ = "0.2.0"
