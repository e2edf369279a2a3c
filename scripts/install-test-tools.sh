#!/usr/bin/env bash
# Installs the programs that some tests drive, on Debian, as root. Safe to repeat.
# Without them those tests are skipped, except in CI, where they fail.
set -euo pipefail

declare -A debian=(
    [chromium]=chromium
    [openssl]=openssl
    [pmacctd]=pmacct
    [prometheus-alertmanager]=prometheus-alertmanager
    [promtool]=prometheus
    [systemd-analyze]=systemd
)
# Debian has no Helm, and only the first version of Compose.
declare -A conda_forge=([helm]=kubernetes-helm [docker-compose]=docker-compose)
prefix=/opt/linkcast-test-tools

packages=()
for program in "${!debian[@]}"; do
    command -v "$program" >/dev/null || packages+=("${debian[$program]}")
done
if ((${#packages[@]})); then
    # Debian starts a service as it installs it, unless this file forbids that.
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
    # Nor may the ones just installed start at the next boot.
    for package in "${packages[@]}"; do
        for unit in $(dpkg -L "$package" | grep '/systemd/system/[^/@]*\.service$' || true); do
            [ "$package" = systemd ] || systemctl --quiet disable "${unit##*/}"
        done
    done
fi

for program in "${!conda_forge[@]}"; do
    command -v "$program" >/dev/null && continue
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "Installing $program needs micromamba, mamba or conda on the PATH." >&2
        exit 1
    fi
    "$conda" create --yes --quiet --prefix "$prefix/$program" --override-channels \
        --channel conda-forge "${conda_forge[$program]}"
    ln -sf "$(find "$prefix/$program" -name "$program" -type f -executable -print -quit)" \
        "/usr/local/bin/$program"
done
