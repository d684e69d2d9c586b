"""Langfuse's traces, and the observations in them."""
