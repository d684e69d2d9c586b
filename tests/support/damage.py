"""Copies of a JSON value with one part of the wrong type."""


def variants(value):
    if not isinstance(value, dict | list):
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        for other in (None, 7, "x", [], [[]], {"type": {}}, *variants(part)):
            changed = value.copy()
            changed[key] = other
            yield changed
