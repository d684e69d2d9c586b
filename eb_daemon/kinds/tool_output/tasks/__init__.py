"""Programs that run several tools and print all that those print. Each has a `split`."""

from eb_daemon.kinds.tool_output.tasks import pre_commit, prefixes
from eb_daemon.kinds.tool_output.tasks.base import Splitter

SPLITTERS: tuple[Splitter, ...] = (pre_commit.split, prefixes.split)
