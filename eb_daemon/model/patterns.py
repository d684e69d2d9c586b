"""The syntax of the globs in check files."""

import re

MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def glob_fault(pattern: str) -> str | None:
    """Why `pattern` cannot be used, if it cannot."""
    if not pattern.strip():
        return "a glob must not be empty"
    if "\0" in pattern:
        return "a glob must not contain a null character"
    if len(pattern) > 4096 or pattern.count("/") > 100:
        return "a glob may have at most 4,096 characters and 100 folders"
    if len(alternatives(pattern)) > MAX_ALTERNATIVES:
        return f"a glob may have at most {MAX_ALTERNATIVES} alternatives"
    return None


def alternatives(pattern: str) -> list[str]:
    """`pattern` with each `{a,b}` spelt out. Stops one past the limit."""
    done: list[str] = []
    todo = [pattern]
    while todo and len(done) <= MAX_ALTERNATIVES:
        text = todo.pop()
        if match := _BRACES.search(text):
            todo += (text[: match.start()] + x + text[match.end() :] for x in match[1].split(","))
        else:
            done.append(text)
    return done
