"""State and scheduling: which checks are out of date, and what runs next."""
