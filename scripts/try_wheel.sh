#!/usr/bin/env bash
# Builds the wheel, installs it without extras away from the checkout, and does the main job with it.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
bin="$work/venv/bin"
trap '"$bin/eb-daemon" stop --cwd "$work/project" >/dev/null 2>&1 || true; rm -rf "$work"' EXIT

"${1:-python3}" -m venv "$work/venv"
export XDG_CACHE_HOME="$work/cache" PIP_DISABLE_PIP_VERSION_CHECK=1
"$bin/pip" wheel --quiet --no-deps --wheel-dir "$work" "$repository"
"$bin/pip" install --quiet "$work"/eb_daemon-*.whl pytest # The example has a suite.
cp -R "$repository/config/example" "$work/project"
cd "$work/project"

expect() {
    local wanted=$1 status=0
    shift
    "$bin/$1" "${@:2}" >"$work/said" 2>&1 || status=$?
    cat "$work/said"
    ((status == wanted)) || { echo "$* exited $status, not $wanted" >&2; exit 1; }
}

# The example's server reads a pipe that this shell holds open, and so ends with it.
mkfifo "$work/lifeline" "$work/listening"
"$bin/python" servers/stand_in.py --until-input-ends <"$work/lifeline" >"$work/listening" 2>/dev/null &
exec 3>"$work/lifeline"
read -r <"$work/listening"

expect 4 eb-client status
expect 0 eb-daemon start
expect 1 eb-client status --wait
expect 0 eb-client run --stale
expect 0 eb-client status --wait
cp data/plans.json "$work/plans.json"
sed 's/"monthly_price": 49/"monthly_price": 59/' "$work/plans.json" >data/plans.json
expect 1 eb-client status --wait
grep -q "team costs 59 EUR" "$work/said"
expect 0 eb setup claude
grep -q "eb-client hook" .claude/settings.json
grep -q "Writing a check" .claude/skills/eval-checks/SKILL.md
expect 1 eval-banana run
cp "$work/plans.json" data/plans.json
expect 0 eb-client status --wait
expect 0 eb-daemon stop
expect 0 eb run
