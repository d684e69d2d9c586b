#!/usr/bin/env bash
# Makes the environments that `type: pytest` is tested in. Name FOLDER in EB_TEST_PYTEST_ENVS.
set -euo pipefail
(($# == 3)) || { echo "usage: $0 FOLDER PYTHON_3_9 PYTHON_3_13" >&2; exit 2; }
folder=$1

make_environment() {
    local name=$1 python=$2 pytest=$3
    "$python" -m venv --clear "$folder/$name"
    "$folder/$name/bin/python" -m pip install --quiet --disable-pip-version-check \
        "$pytest" pytest-cov pytest-testmon pytest-xdist
    echo "$name: $("$folder/$name/bin/python" -m pytest --version 2>&1)"
}

# Between them, these two have the first and the last release of pytest 7.
make_environment py3.9-pytest7 "$2" 'pytest==7.0.*'
make_environment py3.13-pytest7 "$3" 'pytest==7.*'
make_environment py3.9-newest "$2" pytest
make_environment py3.13-newest "$3" pytest
