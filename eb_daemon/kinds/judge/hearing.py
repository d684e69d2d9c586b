"""Runs a judge's agent once, and makes an outcome of what it says."""

import errno
import signal
from pathlib import Path

import anyio.to_thread
from msgspec.structs import replace

from eb_daemon.kinds.judge.agents import GEMINI_POLICY, POLICY_FILE, BadAgent, Line, agent_line
from eb_daemon.kinds.judge.answer import last_answer
from eb_daemon.kinds.judge.definition import judge_of
from eb_daemon.kinds.judge.sight import within_project
from eb_daemon.kinds.judge.streams import final_reply
from eb_daemon.kinds.kind import Job
from eb_daemon.kinds.locations import find_locations, last_line
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import Trace
from eb_daemon.process.command import CAPTURE_LIMIT, Command, Ended
from eb_daemon.process.strace.tracer import SystemTracer

_SEARCH_LIMIT = 16 * 1024 * 1024
_REASON_LIMIT = 16 * 1024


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

    details.update(model=line.model, reasoning_effort=line.effort)
    prompt = _unicode(judge.prompt)
    command = _command(job, line, prompt, timeout)
    try:
        ended, trace = await _start(job, command, line)
    except OSError as error:
        outcome, trace = error_outcome(_why_not_started(command, error)), Trace()
    else:
        outcome = await anyio.to_thread.run_sync(_outcome, ended, timeout, job.project.root)
        if ended.stdout:
            response = job.output_dir.parent / f"{job.output_dir.name}.stdout.txt"
            details["raw_response_path"] = _unicode(str(response))
    if trace.resists_system_tracer and not job.resists_system_tracer:
        # A script would simply be run again, but a judge costs money.
        warning = (
            f"strace may have got in this judge's way: {trace.inexact_because[0]}. "
            f"`eb-client run {judge.id}` runs it again, without strace."
        )
        outcome = replace(outcome, warnings=(warning,))
    return replace(outcome, details=details, prompt=prompt), trace


def _command(job: Job, line: Line, prompt: str, timeout: float) -> Command:
    root, harness = job.project.root, job.project.config.harness
    policy = job.scratch / "read-only.toml"
    if POLICY_FILE in line.shared_flags:
        policy.write_text(GEMINI_POLICY)
    environment = line.environment(job.environment, harness.env) | {
        "EVAL_BANANA_PROJECT_ROOT": str(root),
        "EVAL_BANANA_HARNESS_AGENT": harness.agent or "",
        "PWD": str(root),  # Some agents trust it more than their working directory.
    }
    stdin = prompt.encode() if line.prompt_on_stdin else b""
    argv = line.argv(prompt, str(policy))
    return Command(argv, root, environment, stdin, timeout, capture_limit=2 * _SEARCH_LIMIT)


async def _start(job: Job, command: Command, line: Line) -> tuple[Ended, Trace]:
    tracer = job.launcher.shared(SystemTracer)
    if job.resists_system_tracer:
        remedy: str | None = "It cannot run under strace. List the files it judges under `inputs`."
    elif not (job.traced and job.project.config.daemon.strace):
        remedy = "Set [daemon] strace = true, or list the files it judges under `inputs`."
    else:
        remedy = await tracer.unavailable(job.environment)
    if remedy is not None:
        return await job.launcher.run(command), Trace(
            inexact_because=["what its agent reads was not traced"],
            remedy=remedy,
            resists_system_tracer=job.resists_system_tracer,
        )
    job.writes_so_far = lambda: tracer.writes_so_far(job.scratch, command.cwd)
    ended, trace = await tracer.run(
        command, job.scratch, agent=True, own_programs=line.own_programs
    )
    # An agent with `own_programs` keeps a shell when read-only, and its own git is told apart.
    has_shell = job.project.config.harness.access == "full" or bool(line.own_programs)
    narrowed = await anyio.to_thread.run_sync(
        within_project, trace, job.project.root, command.environment, line.unseen, has_shell
    )
    return ended, narrowed


def _why_not_started(command: Command, error: OSError) -> str:
    advice = {
        errno.ENOENT: " Install it, or choose another under [harness] agent.",
        errno.E2BIG: " The prompt is too long for one argument; shorten the instructions.",
    }.get(error.errno or 0, "")
    return f"Could not start the agent {command.argv[0]}: {error.strerror or error}.{advice}"


def _outcome(ended: Ended, timeout: float, root: Path) -> Outcome:
    # Past the capture's cut lies only the head, where any verdict is a draft.
    reply = final_reply(ended.stdout[-_SEARCH_LIMIT:])
    answer, code = last_answer(reply.text), ended.exit_code
    if code == 0 and answer and not reply.failure:
        reason = answer.reason and _unicode(_bounded(answer.reason, _REASON_LIMIT))
        outcome = Outcome(
            status="passed" if answer.passed else "failed",
            reason=reason,
            locations=() if answer.passed else find_locations(reason or "", root),
        )
    else:
        # Agents differ in which of the two streams they complain on.
        streams = [reply.failure] if reply.failure else [ended.stderr, reply.text]
        said = [last_line(text[-CAPTURE_LIMIT:]) for text in streams]
        last_words = " | ".join(dict.fromkeys(filter(None, said)))
        fault = _fault(code, timeout, bool(reply.failure))
        outcome = error_outcome(f"{fault}: {last_words}" if last_words else fault)
    stdout, stderr = (_bounded(text, CAPTURE_LIMIT) for text in (ended.stdout, ended.stderr))
    return replace(outcome, exit_code=code, stdout=stdout, stderr=stderr)


def _fault(code: int | None, timeout: float, reported: bool) -> str:
    if code is None:
        return f"The agent timed out after {timeout:g} s"
    if code < 0:
        return f"The agent was ended by signal {-code} ({signal.strsignal(-code)})"
    if code:
        return f"The agent exited with status {code}"
    if reported:
        return "The agent reported an error"
    return 'The agent gave no valid JSON verdict with a "score" of 0 or 1'


def _bounded(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - limit} characters left out ...]\n{text[-half:]}"


def _unicode(text: str) -> str:
    """JSON and YAML escapes can both spell half a character, which UTF-8 cannot."""
    return text.encode("utf-8", "backslashreplace").decode()
