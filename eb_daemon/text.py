"""Makes names and checks' text fit for a message, and safe to encode. Standard library only."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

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


def shell_word(text: str) -> str:
    """`text` as one word for bash or zsh, in characters that are safe to print."""
    if text.isprintable():
        import shlex

        return shlex.quote(text)
    spelled = (
        c if c.isprintable() and c not in "\\'" else "".join(f"\\x{b:02x}" for b in c.encode())
        for c in encodable(text)
    )
    return f"$'{''.join(spelled)}'"


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters of `text`, with the cut marked."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_few(names: list[str] | tuple[str, ...], limit: int = 3) -> str:
    """Such as `a, b, c and 2 more`."""
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def did_you_mean(
    word: str, known: "Iterable[str]", quote: str = "'", *, cutoff: float = 0.6, most: int = 1
) -> str:
    """The question, or nothing if no name is near. Case does not count."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in sorted(known)}
    close = get_close_matches(word[:200].lower(), names, most, cutoff)
    listed = " or ".join(f"{quote}{names[name]}{quote}" for name in close)
    return listed and f"Did you mean {listed}?"


def encodable(text: str) -> str:
    """`text` as valid Unicode: a lone surrogate, as from a file's name, is spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()
