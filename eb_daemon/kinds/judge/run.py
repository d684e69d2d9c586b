"""One run of a judge: its agent is started once for each vote."""

import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import anyio.to_thread
from msgspec.structs import replace

from eb_daemon.calls.answer import ToolError
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.instructions import instructions_for, read_instructions
from eb_daemon.calls.view import View
from eb_daemon.execution.command import Command, CompletedProcess
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.judge.agent_files import named_files, with_imports
from eb_daemon.kinds.judge.agents import BUILT_IN, agent_line, configured_words, instruction_files
from eb_daemon.kinds.judge.agents.command_line import BadAgent, CommandLine
from eb_daemon.kinds.judge.definition import judge_of
from eb_daemon.kinds.judge.outcome import SEARCH_LIMIT, read_outcome
from eb_daemon.kinds.judge.tools.connection import ToolServer
from eb_daemon.kinds.judge.trace_filter import with_calls, within_project
from eb_daemon.kinds.judge.votes import is_decided, tally
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import RESISTS_STRACE, Access, Trace
from eb_daemon.text import encodable

_NO_TOOLS = (
    "The agent answered without our tools, whose server did not start. See its output, or set "
    '[harness] tools = "agent".'
)


async def run_judge(job: Job) -> tuple[Outcome, Trace]:
    judge, harness = judge_of(job.check), job.project.config.harness
    timeout = judge.timeout_seconds or harness.timeout_seconds
    details = {
        "agent_type": harness.agent,
        "model": None,
        "reasoning_effort": None,
        "timeout_seconds": int(timeout) if timeout == int(timeout) else timeout,
        "raw_response_path": None,
    }
    try:
        line = agent_line(job.project.config, judge.model)
        if choice := line.unreachable_choice():
            raise BadAgent(f"{harness.agent} cannot be given {choice} in [agents.{harness.agent}].")
    except BadAgent as fault:
        return replace(error_outcome(str(fault)), details=details), Trace()

    file = os.fsdecode(job.check.case.file) if job.check.case else None
    if file is not None and (why := _why_unreadable(job.project.root, file)):
        return error_outcome(f"The agent was not asked about {file}: {why}."), Trace()
    prompt = encodable(judge.prompt(our_tools=line.tools != "none", file=file))
    planned, votes = judge.votes or harness.votes, list[Outcome]()
    traces = [await anyio.to_thread.run_sync(_agents_own_files, job, line)]
    while not is_decided(votes, planned):
        vote, trace = await _vote(job, job.scratch / f"vote-{len(votes)}", line, prompt, timeout)
        votes.append(vote)
        traces.append(trace)
    outcome, trace = tally(votes, planned), _joined(traces)
    details.update(outcome.details, model=line.model, reasoning_effort=line.effort)
    if outcome.stdout:
        response = job.output_dir.parent / f"{job.output_dir.name}.stdout.txt"
        details["raw_response_path"] = encodable(str(response))
    warnings = tuple(_warnings(job, line, trace))
    return replace(outcome, details=details, prompt=prompt, warnings=warnings), trace


def _why_unreadable(root: Path, file: str) -> str | None:
    if encodable(file) != file:
        return "its name is not UTF-8, so no prompt can hold it"
    return None if os.path.isfile(root / file) else "it leads to no file"


def _agents_own_files(job: Job, line: CommandLine) -> Trace:
    """Whether or not a tracer will see them read."""
    root = str(job.project.root)
    program = shutil.which(line.command[0], path=job.environment.get("PATH"))
    words = (*configured_words(job.project.config), *filter(None, [program]))
    files = with_imports(named_files(words, root), root)
    return Trace(accesses=[Access("content", path, found=True) for path in files])


async def _vote(
    job: Job, scratch: Path, line: CommandLine, prompt: str, timeout: float
) -> tuple[Outcome, Trace]:
    root, harness = job.project.root, job.project.config.harness
    server = ToolServer(scratch)
    scratch.mkdir()
    instructions = None
    view = View(str(root), Ignore.of(job.project).results)
    named = judge_of(job.check).named_paths(view.root)
    if line.tools != "none":
        server.write_script(view.root, view.results, named, job.environment)
    if (read := instruction_files(harness.agent)) or line.tools != "none":
        instructions = await anyio.to_thread.run_sync(
            read_instructions, view, instructions_for(view, prompt, read)
        )
    gate = Gate(view, job.environment, named)
    try:
        placeholders = await anyio.to_thread.run_sync(
            line.write_files, scratch, server.script, gate
        )
        environment = line.environment(job.environment, harness.env, placeholders)
    except (BadAgent, ToolError) as fault:
        return error_outcome(str(fault)), Trace()
    environment |= {
        "EVAL_BANANA_PROJECT_ROOT": str(root),
        "EVAL_BANANA_HARNESS_AGENT": harness.agent or "",
        "PWD": str(root),  # Some agents trust it more than their working directory.
    }
    stdin = prompt.encode() if line.prompt_on_stdin else b""
    argv = line.argv(prompt, placeholders)
    command = Command(argv, root, environment, stdin, timeout, capture_limit=2 * SEARCH_LIMIT)
    try:
        ended, trace = await _start(job, scratch, command, line)
    except OSError as error:
        return replace(error_outcome(_why_not_started(command, error)), agent_failed=True), Trace()
    outcome, reply = await anyio.to_thread.run_sync(read_outcome, ended, timeout, root)
    if line.tools == "only" and outcome.status != "error" and server.failed_to_start():
        # Some agents carry on without a server that is down, and the model then guesses.
        kept = {name: getattr(outcome, name) for name in ("details", "stdout", "stderr")}
        outcome = replace(error_outcome(_NO_TOOLS), agent_failed=True, **kept)
    if instructions is not None and line.tools == "none":
        trace = replace(trace, calls=[instructions])
    elif instructions is not None:
        trace = with_calls(trace, instructions, server.calls(), line, reply, ended.stderr)
    return outcome, trace


async def _start(
    job: Job, scratch: Path, command: Command, line: CommandLine
) -> tuple[CompletedProcess, Trace]:
    tracer = job.executor.strace
    if RESISTS_STRACE in job.tracer_notes:
        remedy: str | None = "It cannot run under strace. List the files it judges under `inputs`."
    elif not job.project.config.daemon.strace:
        remedy = "Set [daemon] strace = true, or list the files it judges under `inputs`."
    elif not job.traced:
        remedy = (
            "This verdict came from a plain `eb run`, which does not trace. Where strace works, "
            "`eb-client run ID` gives a traced one. Or list the files it judges under `inputs`."
        )
    else:
        remedy = await tracer.unavailable(job.environment)
    if remedy is not None:
        return await job.executor.launcher.run(command), Trace(
            inexact_because=["what its agent reads was not traced"],
            remedy=remedy,
            tracer_notes=job.tracer_notes,
        )
    job.writes_so_far = lambda: tracer.writes_so_far(scratch, command.cwd)
    ended, trace = await tracer.run(command, scratch, agent=True, own_programs=line.own_programs)
    # An agent with `own_programs` keeps a shell when read-only, and its own git is told apart.
    # What an agent of the user's own does with git is unknown.
    harness = job.project.config.harness
    has_shell = harness.access == "full" or bool(line.own_programs) or harness.agent not in BUILT_IN
    narrowed = await anyio.to_thread.run_sync(
        within_project, trace, job.project.root, command.environment, line.unseen, has_shell
    )
    return ended, narrowed


def _joined(traces: list[Trace]) -> Trace:
    """The verdict depends on what any of its votes saw."""
    return Trace(
        accesses=[access for trace in traces for access in trace.accesses],
        calls=list(dict.fromkeys(call for trace in traces for call in trace.calls)),
        writes={path for trace in traces for path in trace.writes},
        inexact_because=list(dict.fromkeys(why for t in traces for why in t.inexact_because)),
        remedy=next((trace.remedy for trace in traces if trace.remedy), None),
        tracer_notes=tuple(dict.fromkeys(note for t in traces for note in t.tracer_notes)),
    )


def _warnings(job: Job, line: CommandLine, trace: Trace) -> Iterator[str]:
    harness = job.project.config.harness
    if harness.tools == "recorded" and harness.access != "full" and line.tools == "none":
        yield (
            f'[harness] tools = "recorded" has no effect: {harness.agent} cannot be given our '
            f"tools. If it takes MCP servers, set mcp_config_flag in [agents.{harness.agent}]."
        )
    if RESISTS_STRACE in trace.tracer_notes and RESISTS_STRACE not in job.tracer_notes:
        # A script would simply be run again, but a judge costs money.
        why = "".join(f": {reason}" for reason in trace.inexact_because[:1])
        yield (
            f"strace may have got in this judge's way{why}. "
            f"`eb-client run {job.check.id}` runs it again, without strace."
        )


def _why_not_started(command: Command, error: OSError) -> str:
    advice = {
        errno.ENOENT: " Install it, or choose another under [harness] agent.",
        errno.E2BIG: " The prompt is too long for one argument; shorten the instructions.",
    }.get(error.errno or 0, "")
    return f"Could not start the agent {command.argv[0]}: {error.strerror or error}.{advice}"
