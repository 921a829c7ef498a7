"""Waiting on conditions and on other processes."""

import subprocess
import time


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def process_field(pid, field):
    command = ["ps", "-ww", "-o", f"{field}=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def alive(pid):
    """A zombie counts as gone: a container may have no init to collect it."""
    return process_field(pid, "stat")[:1] not in ("", "Z")
