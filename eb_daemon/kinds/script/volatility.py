"""What a script's verdict rests on that cannot be watched: servers' answers, and the clock."""

from eb_daemon.model.check import Definition, Volatile
from eb_daemon.model.trace import Trace
from eb_daemon.text import first_few


def volatility(trace: Trace, definition: Definition, *, passed: bool) -> dict[Volatile, str]:
    found: dict[Volatile, str] = {}
    if trace.servers:
        found["servers"] = f"it called {first_few([each.address for each in trace.servers])}"
    # A suite that passed has most likely been waiting for a server of its own to start.
    elif trace.unanswered and not (passed and trace.programs):
        found["servers"] = f"it tried to reach {first_few(trace.unanswered)}"
    if trace.clock:
        found["clock"] = trace.clock
    return {what: why for what, why in found.items() if what not in definition.assume_stable}
