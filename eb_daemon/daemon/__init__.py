"""The long-running process: lock, watcher, socket server and signals."""
