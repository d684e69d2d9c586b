"""A project's settings, after flags, environment and `config.toml` have been merged."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Votes = Literal[1, 3, 5, 7, 9]


class Table(msgspec.Struct, frozen=True, kw_only=True):
    """One table of `config.toml`."""


class Core(Table, frozen=True):
    output_dir: str = ".eval-banana/results"
    pass_threshold: Annotated[float, Meta(ge=0, le=1)] = 1.0
    max_parallel_checks: Positive = 4
    llm_max_input_chars: int = 0
    """Accepted and unused."""


class Harness(Table, frozen=True):
    agent: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    timeout_seconds: Positive = 300
    env: dict[str, str] = {}
    access: Literal["read-only", "full"] = "read-only"
    tools: Literal["recorded", "agent"] | None = None
    """Unset, it is `recorded` for an agent that can be given our tools."""
    votes: Votes = 1


class Grader(Table, frozen=True):
    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4


class Discovery(Table, frozen=True):
    exclude_dirs: tuple[str, ...] = (
        *(".git", ".hg", ".svn", ".venv", "venv"),
        *("node_modules", "__pycache__", "dist", "build"),
    )


class Agent(Table, frozen=True):
    """An `[agents.NAME]` table. `None` marks a key that the table leaves to the built-in agent."""

    command: tuple[str, ...] | None = None
    shared_flags: tuple[str, ...] | None = None
    prompt_flag: str | None = None
    prompt_position: Literal["tail", "after_command"] | None = None
    model_flag: str | None = None
    model_env_vars: tuple[str, ...] | None = None
    default_model: str | None = None
    reasoning_effort: str | None = None
    reasoning_effort_flag: tuple[str, ...] | None = None
    provider_env: dict[str, str] | None = None
    mcp_config_flag: tuple[str, ...] | None = None


class Daemon(Table, frozen=True):
    python: str | None = None
    timeout_seconds: Seconds | None = None
    """Unset, the daemon allows 600 seconds and `eb run` sets no limit."""
    max_parallel_judges: Positive | None = None
    """Unset, it equals `max_parallel_checks`."""
    max_judge_runs_per_hour: Positive = 20
    judge_quiet_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 10.0
    isolation: Literal["fork", "spawn"] = "fork"
    activate: bool = False
    """Whether the interpreter's folder comes first on a script's `PATH`."""
    max_warm_memory_mb: Annotated[int, Meta(ge=0, le=10**9)] = 512
    strace: bool = True
    ignore: tuple[str, ...] = ()
    """Gitignore-style patterns, read after the default ones."""
    poll: bool = False


class Alerts(Table, frozen=True):
    urls: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    resolve_after: Positive = 5


class Cache(Table, frozen=True):
    url: str | None = None
    """The team's store."""
    write: bool = False
    max_size_mb: Annotated[int, Meta(ge=1, le=10**9)] = 1024


class Config(Table, frozen=True):
    core: Core = Core()
    harness: Harness = msgspec.field(default_factory=Harness)
    grader: Grader = Grader()
    discovery: Discovery = Discovery()
    agents: dict[str, Agent] = {}
    daemon: Daemon = Daemon()
    cache: Cache = Cache()
    alerts: Alerts = Alerts()
