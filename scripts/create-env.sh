#!/usr/bin/env bash
# Creates a conda-forge environment in PREFIX with Python, CPU torch and any further PACKAGES.
# Usage: scripts/create-env.sh PREFIX [PACKAGE]...
set -euo pipefail
prefix=$1
shift

if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "This needs micromamba, mamba or conda on the PATH." >&2
    exit 1
fi
"$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.11 pytorch-cpu=2.13 pip "$@"
# conda's torch needs conda's C++ library, and a wheel imported first would load the system's.
if [ -e "$prefix/lib/libstdc++.so.6" ]; then
    echo 'import ctypes, sys; ctypes.CDLL(sys.prefix + "/lib/libstdc++.so.6")' \
        >"$prefix/lib/python3.11/site-packages/libstdcxx.pth"
fi
