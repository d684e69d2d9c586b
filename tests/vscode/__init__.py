"""A package, so that its modules share one code-server, which ends with the last of them."""
