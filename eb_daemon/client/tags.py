"""Says when a tag selects nothing, since a mistyped one would else look like a quiet project."""

from __future__ import annotations

from eb_daemon.text import did_you_mean, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from eb_daemon.client.connection import Connection
    from eb_daemon.client.messages import Status


def tag_warning(connection: Connection, tags: Sequence[str], status: Status) -> str | None:
    """`status` is the daemon's answer for `tags`."""
    if not (unmatched := unmatched_tags(tags, status)):
        return None
    return describe_unmatched(unmatched, connection.call("status", look=False))


def unmatched_tags(tags: Sequence[str], status: Status) -> list[str]:
    return sorted(set(tags) - _tags_in(status)) if tags else []


def describe_unmatched(unmatched: Sequence[str], everything: Status) -> str:
    """`everything` is a status of all the checks."""
    known, sentences = _tags_in(everything), []
    for tag in unmatched:
        if tag in known:
            sentences.append(f"None of the named checks has the tag '{tag}'.")
        else:
            sentences.append(f"No check has the tag '{tag}'. {did_you_mean(tag, known)}".rstrip())
    return printable(" ".join(sentences))


def _tags_in(status: Status) -> set[str]:
    return {tag for verdict in status["checks"] for tag in verdict["tags"]}
