#!/usr/bin/env bash
# Installs the real programs that the tests and benchmarks run against, each in
# a folder of its own below VOLLEY_TOOLS (default .tools). Needs Go and Python 3.11.
#
# Usage: integration/install.sh [TOOL...]
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${VOLLEY_TOOLS:-$PWD/.tools}
mkdir -p "$tools/bin"

python_env() {
  "${PYTHON:-python3}" -m venv "$tools/$1"
  "$tools/$1/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "integration/requirements/$1.txt"
}

install_python() { python_env python; }

install_nats() { go build -o "$tools/bin/nats-server" github.com/nats-io/nats-server/v2; }

install_lint() { GOBIN=$tools/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0; }

[ $# -gt 0 ] || set -- python nats
for tool in "$@"; do
  echo "installing $tool"
  "install_${tool//[-.]/_}"
done
