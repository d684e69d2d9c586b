"""A request that the daemon will not carry out."""

from typing import Literal

Code = Literal[
    "bad_request",
    "unknown_op",
    "unknown_check",
    "unknown_case",
    "unknown_baseline",
    "unknown_run",
    "too_large",
    "internal",
]


class RequestError(Exception):
    """Reaches the client as an error reply with this code and message."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
