"""The field `cwd`, of the kinds that can run in a package's folder."""

import os
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from eb_daemon.model.check import FieldError

Cwd = Annotated[str, Meta(description="The folder to run in, from the root.")]


def review_cwd(cwd: str) -> Iterator[FieldError]:
    if os.path.isabs(cwd) or "\0" in cwd:
        yield FieldError(("cwd",), "`cwd` is a folder from the root, such as `packages/api`.")


def no_such_folder(cwd: str) -> str:
    return f"There is no folder {cwd}, which is its `cwd`. That is a path from the root."
