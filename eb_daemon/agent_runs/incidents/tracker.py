"""Incidents over time: which have opened or resolved, and which alerts are still due. No I/O."""

from collections.abc import Collection

import msgspec

from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.evaluation.messages import RuleIncidents
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.run_responses import Incident

_MAX_QUEUED = 5
"""Alerts about one incident for one target. Past it, a target that is down skips a flap."""


class TrackedIncident(msgspec.Struct):
    """An incident that has been seen open."""

    incident: Incident
    alerted: list[str] = msgspec.field(default=[], name="told")
    """The targets that have been, or are about to be, told that it is open."""


class Alert(msgspec.Struct, frozen=True, eq=False):
    target: str = msgspec.field(name="route")
    incident: Incident


class TrackerState(msgspec.Struct):
    """What must outlast the daemon."""

    format: int
    incidents: dict[str, TrackedIncident] = {}
    outbox: list[Alert] = []
    """Oldest first."""


def masked(incident: Incident, secrets: Secrets) -> Incident:
    """For files and alerts. In memory its signature stays as it is, to be matched with runs."""
    signature, examples = secrets.mask((incident.signature, incident.examples))
    return msgspec.structs.replace(incident, signature=signature, examples=examples)


class IncidentTracker:
    def __init__(self, state: TrackerState) -> None:
        self.state = state
        self.unsaved = False
        self._by_check: dict[str, list[Incident]] = {}

    def incidents(self, check_id: str) -> list[Incident]:
        return self._by_check.get(check_id, [])

    def update(
        self, check_id: str, found: RuleIncidents, targets: Collection[str]
    ) -> list[Incident]:
        """Take a rule's latest results. Returns the incidents that have opened or resolved."""
        incidents = {incident.id: incident for incident in found.incidents}
        for tracked in self.state.incidents.values():
            # Its runs are gone, as when a log is rotated or rewritten. That alone fixes nothing.
            if (known := tracked.incident).check_id == check_id and known.id not in incidents:
                if agent_key(known.agent) in found.passing_agents:
                    known = msgspec.structs.replace(known, state="resolved")
                incidents[known.id] = known
        self._by_check[check_id] = list(incidents.values())
        return [incident for incident in incidents.values() if self._track(incident, targets)]

    def masked_state(self, secrets: Secrets) -> TrackerState:
        if not secrets.forms:
            return self.state
        incidents = {
            key: TrackedIncident(masked(tracked.incident, secrets), tracked.alerted)
            for key, tracked in self.state.incidents.items()
        }
        outbox = [Alert(each.target, masked(each.incident, secrets)) for each in self.state.outbox]
        return TrackerState(self.state.format, incidents, outbox)

    def next_for(self, target: str) -> Alert | None:
        return next((alert for alert in self.state.outbox if alert.target == target), None)

    def delivered(self, alert: Alert) -> None:
        if alert in self.state.outbox:
            self.state.outbox.remove(alert)
            self.unsaved = True

    def _track(self, incident: Incident, targets: Collection[str]) -> bool:
        tracked = self.state.incidents.get(incident.id)
        changed = incident.state != (tracked.incident.state if tracked else "resolved")
        if tracked is None:
            if not changed:
                return False  # It was over before anyone looked.
            tracked = self.state.incidents[incident.id] = TrackedIncident(incident)
        tracked.incident = incident
        if incident.state == "open":
            recipients = [target for target in targets if target not in tracked.alerted]
            tracked.alerted += recipients
        else:
            recipients, tracked.alerted = (
                [target for target in tracked.alerted if target in targets],
                [],
            )
        for target in recipients:
            self._enqueue(Alert(target, incident))
        self.unsaved |= changed or bool(recipients)
        return changed

    def _enqueue(self, alert: Alert) -> None:
        outbox = self.state.outbox
        key = alert.target, alert.incident.id
        queued = [other for other in outbox if (other.target, other.incident.id) == key]
        if len(queued) >= _MAX_QUEUED:
            outbox.remove(queued[-1])
            outbox.remove(queued[-2])
        outbox.append(alert)
