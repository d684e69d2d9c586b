"""`make try-model`: the example's dataset and rubric against a small real model."""
