"""Finds a Redis server program, or installs conda-forge's into the user's cache."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from folkmoot.errors import UnavailableError
from folkmoot.local.cache import cache_folder

OLDEST = (7, 0)
INSTALL_COMMANDS = {
    "brew": "brew install redis",
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "pacman": "sudo pacman -S valkey",
    "apk": "sudo apk add redis",
}


@dataclass(frozen=True)
class Program:
    """A Redis or Valkey server on this machine."""

    path: Path
    version: tuple[int, ...]

    @property
    def supported(self) -> bool:
        return self.version >= OLDEST

    def __str__(self) -> str:
        return f"{self.path} {'.'.join(map(str, self.version))}"


def find_program() -> Program | None:
    """Return the first supported server, else one that is too old, else None. Installs nothing."""
    too_old = None
    for name in "redis-server", "valkey-server", str(_prefix() / "bin" / "redis-server"):
        if (path := shutil.which(name)) and (version := _version(path)):
            program = Program(Path(path).absolute(), version)
            if program.supported:
                return program
            too_old = too_old or program
    return too_old


def find_installer() -> str | None:
    """Return the conda client that `ensure_program` would install Redis with, if there is one."""
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def install_advice(found: Program | None = None) -> str:
    """Say in one line how to get a supported server, given what `find_program` found."""
    if found:
        return (
            f"{found} is too old: Folkmoot needs Redis 7.0 or newer. Upgrade it, install "
            "micromamba so that Folkmoot can fetch one, or set FOLKMOOT_REDIS_URL."
        )
    usual = INSTALL_COMMANDS["brew" if sys.platform == "darwin" else "apt-get"]
    command = next((line for tool, line in INSTALL_COMMANDS.items() if shutil.which(tool)), usual)
    return f"Redis is not installed. Run `{command}`, or set FOLKMOOT_REDIS_URL."


def ensure_program() -> Program:
    """Return a supported server, installing one if need be."""
    found = find_program()
    if found and found.supported:
        return found
    if (installer := find_installer()) is None:
        raise UnavailableError(install_advice(found))
    try:
        return _install(installer)
    except (OSError, subprocess.SubprocessError) as error:
        cause = str(getattr(error, "stderr", None) or error).strip().rpartition("\n")[2]
        raise UnavailableError(
            f"{Path(installer).name} could not fetch Redis ({cause}). {install_advice(found)}"
        ) from None


def _install(installer: str) -> Program:
    prefix = _prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not ((found := find_program()) and found.supported):
            print(f"Installing Redis from conda-forge into {prefix} (once)...", file=sys.stderr)
            # An interrupted installation leaves a folder that conda refuses to reuse.
            shutil.rmtree(prefix, ignore_errors=True)
            command = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix)]
            command += ["--override-channels", "--channel", "conda-forge", "redis-server>=7"]
            subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                check=True,
                timeout=900,
            )
            found = find_program()
    if not (found and found.supported):
        raise OSError(f"the program in {prefix} does not run")
    return found


def _prefix() -> Path:
    return cache_folder() / "redis"


def _version(path: str) -> tuple[int, ...] | None:
    try:
        output = subprocess.run([path, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(rb"v=(\d+)\.(\d+)\.(\d+)", output)
    return tuple(map(int, match.groups())) if match else None
