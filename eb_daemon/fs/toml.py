"""Other tools' TOML files, as far as those tools could use them."""

import tomllib
from functools import lru_cache
from typing import Any

from eb_daemon.fs.read import read_text


def read_toml(path: str) -> dict[str, Any]:
    return parse_toml(read_text(path))


@lru_cache(maxsize=16)
def parse_toml(text: str) -> dict[str, Any]:
    """Empty if it does not parse. Callers share the result."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def table_in(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}
