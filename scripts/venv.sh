#!/bin/sh
# Makes sure that .venv is a working environment with pip. PYTHON names the interpreter to use.
set -eu
. "$(dirname "$0")/packages.sh"

new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

find_python() {
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14 python}; do
        if new_enough "$name"; then echo "$name" && return; fi
    done
    echo "Folkmoot needs Python 3.11 or newer. Install it, or name it: make PYTHON=PATH setup" >&2
    return 1
}

if new_enough .venv/bin/python; then
    .venv/bin/python -c 'import pip' 2>/dev/null && exit
    python=.venv/bin/python
else
    python=$(find_python)
    "$python" -m venv --clear --without-pip .venv
fi

# Debian and Ubuntu ship Python without the module that puts pip into an environment.
if ! "$python" -c 'import ensurepip' 2>/dev/null; then
    package=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
    if ! install_package "$package" "" ""; then
        echo "Python cannot create environments yet. Run: sudo apt-get install $package" >&2
        exit 1
    fi
fi
.venv/bin/python -m ensurepip --default-pip >/dev/null
