#!/usr/bin/env bash
# Installs Python, torch, Postgres and the pinned packages into .venv. Safe to repeat.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv

if [ ! -x "$venv/bin/python" ]; then
    if conda=$(command -v micromamba || command -v mamba || command -v conda); then
        "$conda" create --yes --quiet --prefix "$venv" --override-channels --channel conda-forge \
            python=3.11 pytorch-cpu=2.13 postgresql=18 openjdk=21 maven pip
    else
        echo "No conda found: using the system's python3.11, Postgres 15+, Java 17+ and Maven." >&2
        python3.11 -m venv "$venv"
    fi
fi
"$venv/bin/python" -m pip install --quiet --root-user-action=ignore \
    --constraint requirements.lock --editable '.[dev]'
