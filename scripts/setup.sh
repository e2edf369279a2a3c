#!/usr/bin/env bash
# Installs Python, torch, Postgres and the pinned packages into .venv. Safe to repeat.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv

if [ ! -x "$venv/bin/python" ]; then
    if conda=$(command -v micromamba || command -v mamba || command -v conda); then
        "$conda" create --yes --quiet --prefix "$venv" --override-channels --channel conda-forge \
            python=3.11 pytorch-cpu=2.13 postgresql=18 openjdk=21 maven pip
        # conda's torch needs conda's C++ library, and a wheel imported first would load the system's.
        if [ -e "$venv/lib/libstdc++.so.6" ]; then
            echo 'import ctypes, sys; ctypes.CDLL(sys.prefix + "/lib/libstdc++.so.6")' \
                >"$venv/lib/python3.11/site-packages/libstdcxx.pth"
        fi
    else
        echo "No conda found: using the system's python3.11, Postgres 15+, Java 17+ and Maven." >&2
        python3.11 -m venv "$venv"
    fi
fi
"$venv/bin/python" -m pip install --quiet --root-user-action=ignore \
    --constraint requirements.lock --editable '.[dev]'
