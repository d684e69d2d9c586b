"""Makes text from checks and file names safe to show and to encode. Standard library only."""

# C0 and C1 controls drive terminals; the rest reorder or break the line around them.
_VISIBLE = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))},
    **{code: f"\\u{code:04x}" for code in (*range(0x2028, 0x202F), *range(0x2066, 0x206A))},
    ord("\t"): " ",
    ord("\n"): "\\n",
    ord("\r"): "\\r",
}
_VISIBLE_IN_LINES = {**_VISIBLE, ord("\t"): "\t", ord("\n"): "\n"}


def printable(text: str) -> str:
    """`text` on one line, with control characters and escapes spelled out."""
    return text if text.isprintable() else encodable(text.translate(_VISIBLE))


def printable_lines(text: str) -> str:
    """Like `printable`, but line ends and tabs stay."""
    return encodable(text.replace("\r\n", "\n").translate(_VISIBLE_IN_LINES))


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters of `text`, with the cut marked."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_few(names: list[str] | tuple[str, ...], limit: int = 3) -> str:
    """Such as `a, b, c and 2 more`."""
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def encodable(text: str) -> str:
    """`text` as valid Unicode: a lone surrogate, as from a file's name, is spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()
