"""A script with children of every kind, and ways to learn whether they live."""

import psutil

from tests.support.daemon import eventually


class Family:
    """Its `source` starts children that sleep, and ends by naming them and itself in a file."""

    def __init__(self, folder, *, daemonised=False):
        self._roll = folder / "family"
        self._roll.touch()
        self.source = "\n".join(
            [
                "import os, signal, time",
                "from subprocess import Popen, check_output",
                "signal.signal(signal.SIGTERM, signal.SIG_IGN)",
                "pids = [os.getpid(), Popen(['sleep', '600']).pid]",
                "pids.append(Popen(['sleep', '600'], start_new_session=True).pid)",
                "orphaning = ['sh', '-c', 'sleep 600 >/dev/null & echo $!']",
                f"pids.append(int(check_output(orphaning, start_new_session={daemonised})))",
                f"open({str(self._roll)!r}, 'ab', 0).write(b'%d %d %d %d\\n' % tuple(pids))",
                "",
            ]
        )

    def members(self):
        """Call while the script is still running."""
        return [psutil.Process(int(pid)) for pid in eventually(self._roll.read_text).split()]
