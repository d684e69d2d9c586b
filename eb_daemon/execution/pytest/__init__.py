"""Starts pytest with our plugin, and talks to it."""
