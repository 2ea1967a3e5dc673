#!/bin/sh
# Build .venv from the pinned requirements. Needs only Python 3.11 or later.
set -eu

fail() { echo "$1" >&2; exit 1; }

"$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Rensei needs Python 3.11 or later. Name one: make PYTHON=python3.12"

echo "Installing Python packages into .venv" >&2
if [ -x .venv/bin/uv ]; then
    uv=.venv/bin/uv
elif command -v uv >/dev/null; then
    uv=uv
    uv venv --quiet --allow-existing --python "$PYTHON" .venv
else
    uv=.venv/bin/uv
    pin=$(grep -o '^uv==[0-9.]*' requirements.txt)
    if "$PYTHON" -m venv .venv >/dev/null 2>&1; then
        .venv/bin/python -m pip install --quiet --disable-pip-version-check "$pin"
    else
        # Debian and Ubuntu ship venv without its copy of pip.
        "$PYTHON" -m venv --clear --without-pip .venv
        "$PYTHON" -m pip --python .venv/bin/python install --quiet "$pin" ||
            fail "This Python has no pip. Install python3-venv or uv, then run make again."
    fi
fi

# uv does not read pip's configuration, where a company's mirror is usually named.
mirror=${PIP_INDEX_URL:-$("$PYTHON" -m pip config get global.index-url 2>/dev/null || true)}
if [ -n "$mirror" ]; then
    export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$mirror}"
fi

"$uv" pip install --quiet --python .venv --compile-bytecode --require-hashes -r requirements.txt
"$uv" pip install --quiet --python .venv --no-deps --editable .
