#!/usr/bin/env bash
# Installs the wheel, then the last commit by git URL, into a fresh environment with only the
# runtime dependencies, and runs the demo with each from outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" # as root, Postgres runs as another user
cd "$work"
unset PYTHONPATH

pip() { "$work/env/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }
export PIP_ROOT_USER_ACTION=ignore

echo "Creating an environment"
"$checkout/scripts/create-env.sh" "$work/env" postgresql=18
pip wheel --no-deps --wheel-dir dist "$checkout"
for source in dist/linkcast-*.whl "git+file://$checkout"; do
    echo "Installing $source"
    pip install --constraint "$checkout/requirements.lock" "$source"
    env/bin/linkcast demo --out out
    test -s out/alerts.jsonl
    env/bin/python -c 'import linkcast.api.server, linkcast.daemon, linkcast.scheduler'
    pip uninstall --yes linkcast
    rm -r out
done
echo "Both installs ran the demo."
