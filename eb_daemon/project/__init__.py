"""From a folder on disk to a project: its config, its checks and its problems."""
