"""A pytest plugin that gives tests' processes the usual signals, however pytest was started.

`nohup` ignores HUP, and a script's `&` ignores INT and QUIT. An ignored signal stays ignored in
every program that we start, but a handled one is reset. So pytest handles them by doing nothing.
"""

import signal


def pytest_configure():
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
