"""Incidents over time: which changes are news, and who has yet to hear of them. No I/O."""

from collections.abc import Collection

import msgspec

from eb_daemon.runs.incident import Findings, Incident

_MAX_WAITING = 5
"""Alerts about one incident for one route. Past it, a route that is down skips a flap."""


class Note(msgspec.Struct):
    """An incident that has been seen open."""

    incident: Incident
    told: list[str] = []
    """The routes that have been, or are about to be, told that it is open."""


class Alert(msgspec.Struct, frozen=True, eq=False):
    route: str
    incident: Incident


class Notes(msgspec.Struct):
    """What must outlast the daemon."""

    format: int
    incidents: dict[str, Note] = {}
    outbox: list[Alert] = []
    """Oldest first."""


class Register:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.unsaved = False
        self._by_check: dict[str, list[Incident]] = {}

    def incidents(self, check_id: str) -> list[Incident]:
        return self._by_check.get(check_id, [])

    def update(self, check_id: str, findings: Findings, routes: Collection[str]) -> list[Incident]:
        """Take a rule's latest findings. Returns the incidents that have opened or resolved."""
        incidents = {incident.id: incident for incident in findings.incidents}
        for note in self.notes.incidents.values():
            # Its runs are gone, as when a log is rotated or rewritten. That alone mends nothing.
            if (known := note.incident).check_id == check_id and known.id not in incidents:
                if known.agent in findings.passing_agents:
                    known = msgspec.structs.replace(known, state="resolved")
                incidents[known.id] = known
        self._by_check[check_id] = list(incidents.values())
        return [incident for incident in incidents.values() if self._note(incident, routes)]

    def next_for(self, route: str) -> Alert | None:
        return next((alert for alert in self.notes.outbox if alert.route == route), None)

    def delivered(self, alert: Alert) -> None:
        if alert in self.notes.outbox:
            self.notes.outbox.remove(alert)
            self.unsaved = True

    def _note(self, incident: Incident, routes: Collection[str]) -> bool:
        note = self.notes.incidents.get(incident.id)
        is_news = incident.state != (note.incident.state if note else "resolved")
        if note is None:
            if not is_news:
                return False  # It was over before anyone looked.
            note = self.notes.incidents[incident.id] = Note(incident)
        note.incident = incident
        if incident.state == "open":
            audience = [route for route in routes if route not in note.told]
            note.told += audience
        else:
            audience, note.told = [route for route in note.told if route in routes], []
        for route in audience:
            self._post(Alert(route, incident))
        self.unsaved |= is_news or bool(audience)
        return is_news

    def _post(self, alert: Alert) -> None:
        outbox = self.notes.outbox
        key = alert.route, alert.incident.id
        waiting = [other for other in outbox if (other.route, other.incident.id) == key]
        if len(waiting) >= _MAX_WAITING:
            outbox.remove(waiting[-1])
            outbox.remove(waiting[-2])
        outbox.append(alert)
