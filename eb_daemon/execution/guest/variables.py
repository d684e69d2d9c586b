"""Notes the environment variables that a process reads, by name or all together."""

from __future__ import annotations

import os

from .journal import Journal, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def install(journal: Journal) -> None:
    to_copy: list[bytes] = []
    """A copy lists the names and then asks for each in turn. That singles none of them out."""

    class Variables(dict[bytes, bytes]):
        def __getitem__(self, name: bytes) -> bytes:
            if to_copy[-1:] == [name]:
                del to_copy[-1:]
            else:
                journal.variable(to_text(name))
            return super().__getitem__(name)

        def __iter__(self) -> Iterator[bytes]:
            journal.variable("*")
            to_copy[:] = reversed(self.keys())
            return super().__iter__()

        def __len__(self) -> int:
            journal.variable("*")
            return super().__len__()

    variables = Variables(vars(os.environ)["_data"])
    vars(os.environ)["_data"] = vars(os.environb)["_data"] = variables
