"""A small help desk: the project that the example checks look at."""
