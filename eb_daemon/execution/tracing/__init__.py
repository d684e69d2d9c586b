"""Learns what a run reads and writes."""
