"""Agents' runs: records, transcript readers, logs, the store, incidents and alerts."""
