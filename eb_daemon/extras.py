"""What to tell someone who lacks one of the package's optional parts."""

THEN_RESTART = "A running daemon then needs `eb-daemon restart`."


def how_to_get(extra: str) -> str:
    """Continues a sentence that ends in "needs"."""
    return (
        f"the '{extra}' extra. Install it with: pip install 'eb-daemon[{extra}]' "
        f"(in a checkout: pip install '.[{extra}]')"
    )
