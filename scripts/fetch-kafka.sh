#!/usr/bin/env bash
# Fetches the Apache Kafka broker from Maven Central into .venv/share/kafka.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf .venv/share/kafka
# The system's Maven comes first, since its Java trusts the system's certificates.
PATH=$PATH:$PWD/.venv/bin mvn --quiet --batch-mode --file tests/kafka-broker/pom.xml \
    dependency:copy-dependencies -DoutputDirectory="$PWD/.venv/share/kafka"
