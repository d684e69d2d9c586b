"""Results that are kept, and found again by their inputs."""
