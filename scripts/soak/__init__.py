"""A real daemon under long load and many kills: `python -m scripts.soak`."""
