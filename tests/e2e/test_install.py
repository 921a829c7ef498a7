"""The package works away from its checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import json_lines
from tests.support.pages import ROOT

UV = Path(sys.executable).parent / "uv"


def wheel():
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", "dist", ROOT], check=True)
    return next(Path("dist").glob("*.whl"))


def git_url():
    return f"folkmoot @ git+{ROOT.as_uri()}"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_third_place_runs_from_an_install(source, cli):
    pins = ROOT / "deploy/requirements.txt"
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, "env"], check=True)
    subprocess.run([UV, "pip", "install", "-q", "-p", "env", "-c", pins, source()], check=True)
    command = ["env/bin/folkmoot", "run", "third-place", "--json"]
    output = subprocess.check_output(command, env=os.environ | cli.env, text=True)
    assert json_lines(output)[-1]["state"] == "found"

    installed = next(Path("env").glob("lib/*/site-packages"))
    tracked = subprocess.check_output(
        ["git", "ls-files", "shared", "services"], cwd=ROOT, text=True
    )
    files = [path.partition("/")[2] for path in tracked.splitlines()]
    assert [path for path in files if not (installed / path).is_file()] == []
