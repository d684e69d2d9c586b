"""Talks to a daemon and prints its answers, with nothing but the standard library."""
