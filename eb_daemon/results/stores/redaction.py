"""Takes out of an entry what no store may hold: an agent's transcript, and the config's secrets."""

import json

from msgspec.structs import replace

from eb_daemon.model.secrets import Secrets
from eb_daemon.results.entry import Entry


def redacted(entry: Entry, secrets: Secrets) -> Entry:
    """Equal to `entry` if there is nothing to take out."""
    if not entry.final_only:
        verdict = {"score": int(entry.status == "passed"), "reason": entry.reason}
        entry = replace(entry, stdout=json.dumps(verdict) + "\n", stderr="", final_only=True)
    texts = ("reason", "warnings", "prompt", "stdout")
    return replace(
        entry,
        details=secrets.mask_details(entry.details),
        locations=tuple(replace(at, message=secrets.mask(at.message)) for at in entry.locations),
        **{name: secrets.mask(getattr(entry, name)) for name in texts},
    )
