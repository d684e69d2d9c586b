"""Where alerts go. Each attempt is a process, so that it can be timed out and stopped."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from eb_daemon.agent_runs.jsontext import cut, encode
from eb_daemon.execution.command import Command
from eb_daemon.execution.launcher import Launcher
from eb_daemon.model.config import Alerts
from eb_daemon.protocol.run_responses import Incident

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class AlertTarget:
    name: str
    """For messages. A URL often holds a token, so it is never shown, logged or stored."""
    url: str | None = None
    command: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return hashlib.sha256(ascii((self.url, self.command)).encode()).hexdigest()[:16]

    async def send(self, launcher: Launcher, root: Path, incident: Incident) -> str | None:
        """What went wrong, if the alert did not arrive."""
        argv, payload = self.command, encode(incident)
        if self.url is not None:
            argv = (sys.executable, "-P", "-m", "eb_daemon.agent_runs.incidents.send_url")
            payload = encode({"url": self.url, **_wording(incident, root.name)})
        try:
            process = await launcher.run(
                Command(argv, root, os.environ, payload + b"\n", _TIMEOUT_SECONDS, 4096)
            )
        except OSError as error:
            return f"{argv[0]} cannot be started: {error.strerror}"
        if process.timed_out:
            return f"no answer within {_TIMEOUT_SECONDS} s"
        if process.exit_code == 0:
            return None
        last_line = cut(process.stderr.strip().rpartition("\n")[2])
        return last_line or f"it exited with status {process.exit_code}"


def alert_targets(alerts: Alerts) -> dict[str, AlertTarget]:
    """By their keys."""
    targets = [AlertTarget(f"[alerts] urls item {n}", url) for n, url in enumerate(alerts.urls, 1)]
    if alerts.command:
        targets.append(AlertTarget("[alerts] command", command=alerts.command))
    return {target.key: target for target in targets}


def _wording(incident: Incident, project: str) -> dict[str, str]:
    is_open = incident.state == "open"
    whose = f" for {incident.agent}" if incident.agent else ""
    lines = [
        f"{incident.signature}: {incident.count} failing run{'' if incident.count == 1 else 's'}, "
        f"first at {incident.first_seen}, last at {incident.last_seen}.",
        *(f"{e.subject} ({e.path}:{e.line}): {e.message}" for e in incident.examples if is_open),
        f"Project {project.encode('utf-8', 'replace').decode()}, incident {incident.id}.",
    ]
    title = f"Incident {'opened' if is_open else 'resolved'}: {incident.check_id}{whose}"
    return {"title": " ".join(title.split()), "body": "\n".join(lines), "state": incident.state}
