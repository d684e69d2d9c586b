"""Runs our `eb` and eval-banana's on the same projects, and compares what they answer."""
