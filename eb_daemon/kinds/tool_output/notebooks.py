"""Finds the line of a notebook's file on which a line of one of its cells is stored."""

import json
import os
import re

_LARGEST = 20_000_000
_SOURCE = re.compile(r'\s*"source": ')


def lines_of_cells(path: str) -> list[range]:
    """Empty for a cell, or for the whole file, that is not stored one line to a line."""
    try:
        if os.path.getsize(path) > _LARGEST:
            return []
        with open(path, encoding="utf-8") as file:
            text = file.read()
        sources = [cell["source"] for cell in json.loads(text)["cells"]]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return []
    lines = text.split("\n")
    starts = [index + 1 for index, line in enumerate(lines) if _SOURCE.match(line)]
    if len(starts) != len(sources):
        return []
    return [
        range(start + 1, start + 1 + len(source)) if _holds(lines, start, source) else range(0)
        for start, source in zip(starts, sources, strict=True)
    ]


def _holds(lines: list[str], start: int, source: object) -> bool:
    if not isinstance(source, list) or any("\n" in str(each)[:-1] for each in source):
        return False
    try:
        return bool(json.loads(f"[{''.join(lines[start : start + len(source)])}]") == source)
    except (ValueError, RecursionError):
        return False
