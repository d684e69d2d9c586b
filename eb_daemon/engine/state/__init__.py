"""What the daemon decides, with no I/O and no clock. `machine.py` is the way in."""
