"""Rules: checks on agents' outputs and runs that need no script and no model.

Each type is one module with a `KIND`. `pool` is the daemon's side of the worker process; `worker`
and what it imports run inside that process.
"""
