#!/usr/bin/env bash
# Writes requirements.lock: the versions now installed in .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
.venv/bin/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude wheel \
    --exclude setuptools --exclude uv >requirements.lock
