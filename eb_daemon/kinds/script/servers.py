"""What the servers that a script called mean for how much of the project it depends on."""

from collections.abc import Collection

from eb_daemon.model.check import Definition
from eb_daemon.model.side_effects import Server
from eb_daemon.model.trace import Trace


def account_for_servers(
    trace: Trace, unserved: Collection[str], definition: Definition, known: Collection[Server]
) -> None:
    """A server on this machine may read the project for the run. One elsewhere cannot."""
    # While its server is down, a check must not turn into one that any edit reruns.
    trace.servers += (server for server in known if server.address in unserved)
    if "servers" in definition.assume_stable:
        return
    follows_all = definition.trigger == "change"
    addresses = [server.address for server in trace.servers if server.is_here or follows_all]
    trace.only_for_servers = bool(trace.servers) and not (trace.inexact_because or follows_all)
    trace.may_read_git |= bool(addresses or unserved)
    trace.inexact_because += (
        f"it connected to {address}" for address in dict.fromkeys([*addresses, *unserved])
    )
