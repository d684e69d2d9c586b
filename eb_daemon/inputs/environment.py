"""Fingerprints of environment variables. Their values are never kept."""

import os
from collections.abc import Collection, Mapping

from eb_daemon.fs.read import digest

IS_SET = "?"
"""After a name: all that counts is whether the variable has a value."""

# These differ from one shell, terminal or commit to the next. They count only where they are named.
_OF_THE_SESSION = frozenset(
    {
        *("_", "PWD", "OLDPWD", "SHLVL", "PS1", "PS2", "PROMPT_COMMAND", "COLUMNS", "LINES"),
        *("TERM", "COLORTERM", "COLORFGBG", "LS_COLORS", "TMUX", "TMUX_PANE", "STY", "WINDOW"),
        *("WINDOWID", "GPG_TTY", "SECURITYSESSIONID", "INVOCATION_ID", "JOURNAL_STREAM", "NVIM"),
        *("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "MAKE_TERMOUT", "MAKE_TERMERR", "NO_COLOR"),
        *("PYTHONSTARTUP", "PYTHON_BASIC_REPL", "PYTHON_HISTORY", "PYTHONUNBUFFERED"),
        *("PYTHONDONTWRITEBYTECODE", "PYTEST_CURRENT_TEST", "CLAUDECODE", "PRE_COMMIT"),
        *("GIT_EDITOR", "GIT_EXEC_PATH", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_REFLOG_ACTION"),
    }
)
_OF_THE_SESSION_BY_PREFIX = (
    *("TERM_", "SSH_", "XDG_SESSION_", "ITERM_", "KITTY_", "WEZTERM_", "ALACRITTY_", "GHOSTTY_"),
    *("KONSOLE_", "GNOME_TERMINAL_", "VTE_", "WT_", "VSCODE_", "ZELLIJ", "STARSHIP_", "ATUIN_"),
    *("DIRENV_", "EB_DAEMON_", "XPC_", "__CF", "CLAUDE_CODE_", "GIT_AUTHOR_", "GITHEAD_"),
)


def is_of_the_session(name: str) -> bool:
    return name in _OF_THE_SESSION or name.startswith(_OF_THE_SESSION_BY_PREFIX)


def matches(name: str, pattern: str) -> bool:
    """`pattern` is a name, or a prefix followed by `*`."""
    if not pattern.endswith("*"):
        return name == pattern
    return name.startswith(pattern[:-1]) and not is_of_the_session(name)


def variable_fingerprint(pattern: str, environment: Mapping[str, str]) -> str:
    if pattern.endswith(IS_SET):
        return "set" if environment.get(pattern[:-1]) else "unset"
    candidates = sorted(environment) if pattern.endswith("*") else environment.keys() & {pattern}
    pairs = (f"{name}={environment[name]}" for name in candidates if matches(name, pattern))
    return digest(os.fsencode("\0".join(pairs)))


def differing(ours: Mapping[str, str], theirs: Mapping[str, str]) -> Collection[str]:
    return sorted({name for name, _ in ours.items() ^ theirs.items()})
