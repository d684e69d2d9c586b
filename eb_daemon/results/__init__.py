"""Results of earlier runs, and finding one that still holds."""
