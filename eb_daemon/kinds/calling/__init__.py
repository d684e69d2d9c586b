"""Calls one of the project's functions for each case, as datasets and predicates do."""
