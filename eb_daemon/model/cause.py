"""Whether a verdict holds, and why its check ran or has to."""

from typing import Literal

import msgspec

State = Literal["current", "queued", "running", "stale"]
CauseKind = Literal["new", "definition", "changed", "environment", "expired", "requested", "needs"]


class Cause(msgspec.Struct, frozen=True):
    """Why a check ran, or has to.

    For `environment`, `paths` may name variables as `$NAME`. For `needs`, it has the ids of the
    checks that come before this one and are not current.
    """

    kind: CauseKind
    paths: tuple[str, ...] = ()
