"""Learning what any program reads and writes, by running it under strace."""
