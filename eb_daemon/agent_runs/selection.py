"""`extract` and `select`: the fields that say which part of an output is judged."""

from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from eb_daemon.agent_runs.extraction import extract_json
from eb_daemon.agent_runs.jsontext import ReadError, as_text, cut, parse_output, quoted
from eb_daemon.agent_runs.record import AgentRun, ParsedOutput

if TYPE_CHECKING:
    from eb_daemon.agent_runs.jsonpath import JsonPath

Extract = Annotated[
    Literal["json"] | None, Meta(description="Take the last JSON value in an output's text.")
]
Select = Annotated[
    Annotated[str, Meta(min_length=1)] | None,
    Meta(description="A JSONPath into the output. Every match must pass."),
]
SHOWN_CHARACTERS = 300


class NotSelected(Exception):
    """Its text is a whole sentence."""


@lru_cache(maxsize=64)
def json_path(text: str) -> "JsonPath":
    """Raises `ValueError`, whose message completes the name of the field."""
    from eb_daemon.agent_runs.jsonpath import JsonPath

    return JsonPath(text)


def selected(run: AgentRun, extract: Extract, select: Select) -> list[Any]:
    """One value or more. Raises `NotSelected`."""
    output = run.output
    if type(output) is str and (extract or (select and type(run) is not ParsedOutput)):
        try:
            output = (extract_json if extract else parse_output)(output)
        except ReadError as error:
            raise NotSelected(f"The output {error.message}; got {quoted(output)}") from None
    if select is None:
        return [output]
    path = json_path(select)
    if matches := [value for _, value in path.matches(output)]:
        return matches
    raise NotSelected(f"Expected a value at {path.path}, got {quoted(output)}")


def as_one(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def judged_text(run: AgentRun, extract: Extract, select: Select) -> str:
    """For people. Where the part is not to be found, the whole."""
    try:
        return as_text(as_one(selected(run, extract, select)))
    except NotSelected:
        return as_text(run.output)


def start_of(output: Any) -> str:
    return cut(as_text(output), SHOWN_CHARACTERS)
