"""Readers that turn the transcripts of models and agents into runs. One module a family."""
