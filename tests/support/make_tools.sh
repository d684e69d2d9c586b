#!/usr/bin/env bash
# Installs the real tools that `type: command` is tested with. Name FOLDER in EB_TEST_TOOLS.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 FOLDER PYTHON" >&2; exit 2; }
mkdir -p "$1"
cd "$1"

"$2" -m venv --clear .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    black flake8 isort mypy poetry pre-commit pytest pytest-cov pytest-xdist ruff ty

echo '{"private": true}' >package.json
npm install --silent --no-audit --no-fund \
    @biomejs/biome@2 @typescript/native-preview @vitest/coverage-v8@4 eslint@10 oxfmt@0.43 oxlint@1 \
    prettier@3 pyright@1 typescript@7 vitest@4
for program in node npm; do
    ln -sf "$(command -v "$program")" "node_modules/.bin/$program"
done
