"""What is known of how a case depends on the others that share its process."""

from typing import Literal

import msgspec

Role = Literal["seen", "scope", "kept", "shared", "alone", "file", "until reversed", "until alone"]
"""Why a record has a part of its inputs.

| Role | The part holds |
| --- | --- |
| `seen` | What the case itself used in its last run |
| `scope` | What it builds on: the process's start, its file, a wider fixture, a module |
| `kept` | What it used in earlier runs, or may have been left by the cases before it |
| `shared` | What some cases use in one order and not in the other, as memoised code is |
| `alone` | What else it used when its file ran by itself |
| `file` | For one that depends on order: all that the other cases of its file use |
| `until reversed` | All that its process had used, while nothing better is known |
| `until alone` | All that its process had used to collect, likewise |

A collection's record has `scope` parts, and a part for each file, whose role is that file's name.
"""

Company = Literal["order", "files", "exit"]
"""Why a case runs only with all the others.

`order`: its status was another in reverse. `files`: it was without the other files' tests.
`exit`: the run as a whole can fail, as under a coverage threshold.
"""

TrialKind = Literal["reversed", "alone", "collected"]
"""Cases in reverse; one file by itself; or one file's cases, with all the files collected."""


class Calibration(msgspec.Struct, frozen=True, omit_defaults=True):
    was_reversed: bool = False
    was_alone: bool = False
    is_due: bool = False
    """It has since been part of a whole run, after which its inputs are worked out anew."""
    needs_file: bool = False
    """Its status was another in reverse, but not with its own file's cases alone, in order."""
    needs_imports: bool = False
    """Its status was another when its file was collected alone, so it runs with all collected."""
    needs_all: Company | None = None

    @property
    def can_run_alone(self) -> bool:
        return self.was_alone and not (self.needs_imports or self.needs_all)


UNCALIBRATED = Calibration()
