;;; emacs.el --- eb-daemon's verdicts through Eglot  -*- lexical-binding: t; -*-

;; Emacs 29 or later.  Add to your init file.
;; Eglot runs one server for a buffer, so list only modes that have no other.

(defvar eb-daemon-modes '(yaml-mode yaml-ts-mode js-json-mode json-ts-mode text-mode))

(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs `(,eb-daemon-modes . ("eb-client" "lsp"))))

(defun eb-daemon-connect ()
  "Show verdicts in this buffer if its file is in a project with checks."
  (when (and (apply #'derived-mode-p eb-daemon-modes)
             (locate-dominating-file default-directory ".eval-banana"))
    (eglot-ensure)))

(add-hook 'find-file-hook #'eb-daemon-connect)

;; Lets Eglot find the root of a project that is not under version control.
(with-eval-after-load 'project
  (add-to-list 'project-vc-extra-root-markers ".eval-banana"))
