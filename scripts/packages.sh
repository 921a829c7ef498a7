# Sourced by the other scripts: installs system packages with whichever manager is there.

has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

# install_package APT_NAME DNF_NAME BREW_NAME; an empty name means that the manager has none.
install_package() {
    if has apt-get && [ -n "$1" ]; then
        echo "Installing $1 with apt" >&2
        # One unreachable source should not stop an installation from the others.
        as_root apt-get update -qq >&2 || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            -o DPkg::Lock::Timeout=120 "$1" >/dev/null
    elif has dnf && [ -n "$2" ]; then
        echo "Installing $2 with dnf" >&2
        as_root dnf install --quiet --assumeyes "$2" >&2
    elif has brew && [ -n "$3" ]; then
        echo "Installing $3 with brew" >&2
        brew install "$3" >&2
    else
        return 1
    fi
}
