"""A judge's check file, and the prompt that is made from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta

from eb_daemon.calls.naming import named_paths
from eb_daemon.kinds.for_each import ForEach
from eb_daemon.model.check import Check, FieldError, Trigger
from eb_daemon.model.config import Votes

# The example is not valid JSON, so an agent that echoes its prompt has given no verdict.
_PROMPT = """\
Decide whether the project in the current folder passes one check. Look at whichever files you \
need, and base your decision on what they hold now. Do not fix anything.
{tools}
## What must be true

{description}

## How to decide

{instructions}

## Your answer

End with one JSON object, and write nothing after it:

{{"score": <1 if the check passes, 0 if it does not>, "reason": "<why, briefly>"}}

Where the reason is about a place in a file, give it as path:line, from the current folder.
"""
# Some agents list MCP tools to their model only when it looks for them by name.
_TOOLS = """
Look at the project with the tools of the MCP server `eb`, and in no other way: `read_file`, \
`search`, `list_files` and `git`. Their names may have a prefix, such as `mcp__eb__`.
"""
_FILE = "{file}"


class Judge(ForEach, frozen=True, kw_only=True, tag="harness_judge"):
    """A question for a coding agent, which reads the project and scores it 0 or 1."""

    default_trigger: ClassVar[Trigger] = "manual"

    instructions: Annotated[
        str, Meta(min_length=1, description="What the agent should look at, and how to decide.")
    ]
    model: Annotated[
        str | None, Meta(description="The model for this check, in place of [harness] model.")
    ] = None
    votes: Annotated[
        Votes | None,
        Meta(description="How often the agent is asked at most, in place of [harness] votes."),
    ] = None

    def prompt(self, *, our_tools: bool, file: str | None = None) -> str:
        instructions = self.instructions if file is None else self.instructions.replace(_FILE, file)
        tools = _TOOLS if our_tools else ""
        return _PROMPT.format(description=self.description, instructions=instructions, tools=tools)

    def named_paths(self, root: str) -> tuple[str, ...]:
        """A case's own file does not count as named: `for_each: "**"` must not open `.env`."""
        globs = (*(self.inputs or ()), *self.included)
        return named_paths(root, f"{self.description}\n{self.instructions}", globs)

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        if self.for_each and _FILE not in self.instructions:
            message = "With `for_each`, write {file} in `instructions` where the file's path goes."
            yield FieldError(("instructions",), message)
        for field in ("description", "instructions", "model"):
            if "\0" in (getattr(self, field) or ""):
                yield FieldError((field,), f"'{field}' holds a NUL, which no agent can be given.")


def judge_of(check: Check) -> Judge:
    assert isinstance(check.definition, Judge)
    return check.definition
