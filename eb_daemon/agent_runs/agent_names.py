"""Which spellings of an agent's name stand for one agent."""

import re
import unicodedata
from functools import lru_cache

# The dashboard's `sameAgent` follows these.
_SEPARATORS = re.compile(r"[\s_./:\u2010-\u2015-]+")
_NOT_INSIDE_A_NUMBER = re.compile(r"(?<![0-9])-|-(?![0-9])")


@lru_cache(maxsize=4096)
def agent_key(name: str | None) -> str | None:
    """Equal for names that differ only in case and separators. `v1.1` is not `v11`."""
    if not name:
        return None
    hyphenated = _SEPARATORS.sub("-", unicodedata.normalize("NFC", name).lower())
    return _NOT_INSIDE_A_NUMBER.sub("", hyphenated) or name


def is_among(agent: str | None, wanted: str | None) -> bool:
    """Whether a rule or a filter on the agent `wanted` takes this one. `None` takes all."""
    return wanted is None or agent_key(agent) == agent_key(wanted)
