#!/bin/sh
# Installs those of the named programs that are missing: redis, libgomp, chromium.
# A failure only warns, since there are other ways to each, such as a Redis URL or a remote model.
set -eu
. "$(dirname "$0")/packages.sh"

redis() {
    has redis-server || has valkey-server || install_package redis-server valkey redis
}

libgomp() {
    [ "$(uname)" != Linux ] ||
        .venv/bin/python -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null ||
        install_package libgomp1 libgomp ""
}

browser() {
    has chromium || has chromium-browser || install_package chromium chromium chromium
}

for name in "$@"; do
    case $name in
        redis) redis ;;
        libgomp) libgomp ;;
        chromium) browser ;;
        *) echo "Unknown program $name. Use redis, libgomp or chromium." >&2 && exit 2 ;;
    esac || echo "Could not install $name; going on without it." >&2
done
