"""The formats that we read. A new one is a module with a `FORMAT`, and its name here."""

from eb_daemon.kinds.tool_output.formats import (
    biome,
    black,
    codespell,
    coverage,
    diff,
    eslint,
    go,
    isort,
    jest,
    mypy,
    node,
    oxfmt,
    oxlint,
    prettier,
    pyright,
    pytest,
    ruff,
    rust,
    shellcheck,
    syntax_hooks,
    tsc,
    vitest,
)

TEST_RUNNERS = (pytest.FORMAT, vitest.FORMAT, jest.FORMAT)
# What quotes other text comes early: a test's report what the test printed, and a diff the code.
# Coverage comes before that, since pytest-cov writes into pytest's report.
TOOLS = (
    coverage.FORMAT,
    *TEST_RUNNERS,
    *(module.FORMAT for module in (diff, go, rust, biome, oxlint, shellcheck, prettier, node)),
    *(module.FORMAT for module in (ruff, mypy, pyright, tsc, eslint, black, isort, codespell)),
    oxfmt.FORMAT,
    syntax_hooks.FORMAT,
)
