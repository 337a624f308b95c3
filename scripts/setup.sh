#!/bin/sh
# Installs the locked dependencies and this checkout into .venv. `make setup` runs it.
set -eu

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    found=$("$python" --version 2>&1) || found="not installed"
    echo "Agent-Reach needs Python 3.11 or newer, and $python is $found." >&2
    echo "Name another one: make setup PYTHON=python3.11" >&2
    exit 1
fi

locked() { grep "^$1==" requirements.lock; }
pip_install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps "$@"; }
uv_install() { .venv/bin/python -m uv pip install --quiet --python .venv --no-deps "$@"; }

echo "Setting up .venv. The first time takes a minute or two."
[ -x .venv/bin/pip ] || "$python" -m venv .venv
pip_install "$(locked uv)"

# PyPI's torch for Linux is a CUDA build. The CPU build satisfies the lock's line, so uv keeps it.
if [ "$(uname -s)" = Linux ]; then
    cpu_torch="$(locked torch)+cpu"
    pip_install "$cpu_torch" 2>/dev/null ||
        pip_install "$cpu_torch" --index-url https://download.pytorch.org/whl/cpu
fi

uv_install --requirements requirements.lock
uv_install --no-build-isolation --editable .
