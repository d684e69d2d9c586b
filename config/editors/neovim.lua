-- Neovim 0.11 or later. Save as ~/.config/nvim/plugin/eb-daemon.lua.

-- No `filetypes`: a check can fail on a line of any file.
vim.lsp.config("eb-daemon", {
  cmd = { "eb-client", "lsp" },
  root_markers = { ".eval-banana" },
  workspace_required = true,
})
vim.lsp.enable("eb-daemon")

-- Shows each check's status above its `id`. `:lua vim.lsp.codelens.run()` there runs the check.
vim.api.nvim_create_autocmd("LspAttach", {
  callback = function(event)
    if vim.lsp.get_client_by_id(event.data.client_id).name ~= "eb-daemon" then
      return
    end
    if vim.lsp.codelens.enable then
      vim.lsp.codelens.enable(true, { bufnr = event.buf })
    else -- Neovim 0.11 has to be told when to ask.
      vim.api.nvim_create_autocmd({ "BufEnter", "CursorHold", "DiagnosticChanged" }, {
        buffer = event.buf,
        callback = function()
          vim.lsp.codelens.refresh({ bufnr = event.buf })
        end,
      })
    end
  end,
})
