"""A language server that puts verdicts under the lines they are about."""
