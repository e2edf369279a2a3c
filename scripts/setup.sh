#!/usr/bin/env bash
# Installs Python, torch, Postgres and the pinned packages into .venv. Safe to repeat.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv

if [ ! -x "$venv/bin/python" ]; then
    if command -v micromamba mamba conda >/dev/null; then
        scripts/create-env.sh "$venv" postgresql=18 openjdk=21 maven
    else
        echo "No conda found: using the system's python3.11, Postgres 15+, Java 17+ and Maven." >&2
        python3.11 -m venv "$venv"
    fi
fi
"$venv/bin/python" -m pip install --quiet --root-user-action=ignore \
    --constraint requirements.lock --editable '.[dev]'
