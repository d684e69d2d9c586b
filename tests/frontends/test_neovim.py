import os
import shutil
import subprocess

import pytest

from tests.support.shown import EB_CLIENT, REPOSITORY, todo_check

SESSION = """
local function await(what, condition)
  if not vim.wait(60000, condition, 10) then error("never saw " .. what) end
end
local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

vim.cmd("filetype on")
vim.cmd.edit(vim.fn.fnameescape("my notes #1.md"))
await("a diagnostic", function() return #errors() == 1 end)
local found = errors()[1]
local line = vim.api.nvim_buf_get_lines(0, found.lnum, found.lnum + 1, true)[1]
io.write(line:sub(found.col + 1, found.end_col), " ", found.message, "\\n")

vim.api.nvim_buf_set_lines(0, 0, -1, true, { "done" })
vim.cmd("silent write")
await("it cleared", function() return #vim.diagnostic.get(0) == 0 end)

vim.cmd.edit("eval_checks/no_todo.yaml")
await("a lens", function()
  local modern = vim.fn.has("nvim-0.12") == 1
  local first = vim.lsp.codelens.get(modern and { bufnr = 0 } or 0)[1]
  local title = first and (first.lens or first).command.title or ""
  return title:find("✓ passed", 1, true) and io.write(title, "\\n") and true
end)
"""


@pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim (nvim) is not on PATH")
def test_neovim_shows_and_clears_a_failure_with_our_snippet(project, tmp_path):
    project.write("my notes #1.md", "# Notes\n😀😀 TODO\n")
    todo_check(project, path="my notes #1.md")
    project.start()
    (tmp_path / "session.lua").write_text(SESSION)
    snippet = REPOSITORY / "config/editors/neovim.lua"
    result = subprocess.run(
        [shutil.which("nvim"), "--headless", "-u", snippet, "-l", tmp_path / "session.lua"],
        cwd=project.root,
        env={**project.env, "PATH": os.path.dirname(EB_CLIENT) + os.pathsep + os.defpath},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    diagnostic, lens = result.stdout.splitlines()
    assert diagnostic == "TODO unfinished"
    assert lens.startswith("✓ passed")
