"""Runs the `folkmoot` command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

FOLKMOOT = str(Path(sys.executable).parent / "folkmoot")


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Commands:
    def __init__(self, env):
        self.env = env
        self._started = []

    def __call__(self, *args, stdin="", status=0, **env):
        """Run to the end and check the exit status, unless `status` is None."""
        done = subprocess.run(
            [FOLKMOOT, *map(str, args)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | self.env | env,
            timeout=150,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *args, **options):
        return json_lines(self(*args, "--json", **options).stdout)

    def start(self, *args, stdin=subprocess.DEVNULL, **env):
        """Start in the background. What is still running when the test ends is killed."""
        process = subprocess.Popen(
            [FOLKMOOT, *map(str, args)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | self.env | env,
        )
        self._started.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stdout, process.stderr):
                if pipe:
                    pipe.close()
