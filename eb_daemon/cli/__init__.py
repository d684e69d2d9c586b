"""The entry points: parse, call, print."""
