#!/usr/bin/env bash
# Installs addonctl outside the checkout, and runs the demo, and the tests of the example, the library and kubeconfigs on that copy.
# usage: test_installed.sh PYTHON wheel|git [REQUIREMENT...]
set -euo pipefail
python=$1 from=$2
shift 2
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$python" -m venv venv
if [ "$from" = wheel ]; then
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$root"
    url=file://$(echo "$work"/dist/*.whl)
else
    # The pip that comes with Python 3.11 refuses a named requirement whose Git URL has no host.
    url=git+file://localhost$root
fi
venv/bin/pip install --quiet "addonctl[sandbox] @ $url" kopf psutil pytest pytest-asyncio pytest-timeout pytest-xdist urllib3 "$@"
venv/bin/python --version
venv/bin/python -m addonctl demo > demo.txt
tail -n 3 demo.txt

cp -r "$root/examples" "$root/tests" "$root/config" "$root/pyproject.toml" .
venv/bin/pytest -n 2 -m "not long" examples tests/e2e/library tests/e2e/like_helm/test_kubeconfigs.py
