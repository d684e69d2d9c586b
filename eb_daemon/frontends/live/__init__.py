"""The live view of `eb-client watch` on a terminal."""
