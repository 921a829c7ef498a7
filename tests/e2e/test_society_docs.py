"""The tutorial and the custom phase, run from their pages."""

import csv
import re
import shlex
from pathlib import Path

from tests.support.pages import fenced
from tests.support.stub_model import prompt_of


def test_the_tutorial_builds_a_study_that_finds_a_planted_effect(cli, stub):
    def gossip(body):
        knows = "400" in prompt_of(body)
        if "response_format" in body:
            return {"answer": 1 if knows else 5}
        return "It will cost us 400 a year." if knows else None

    stub.script, run = gossip, ""
    cli.env["FOLKMOOT_EMBEDDING_MODEL"] = "stub"
    for language, text in fenced("tutorial.md"):
        if language != "sh":
            Path({"csv": "residents.csv", "yaml": "street.yaml"}[language]).write_text(text)
            continue
        for line in text.splitlines():
            shown = cli(*shlex.split(line.replace("RUN", run))[1:]).stdout
            assert shown.strip(), line
            run = re.search(r"run (\w+),", shown)[1] if line.startswith("folkmoot run") else run

    assert "support.mean" in shown
    assert Path("results/report.html").stat().st_size
    rows = list(csv.DictReader(Path("results/runs.csv").read_text("utf-8-sig").splitlines()))
    (news,) = [name for name in rows[0] if name.endswith("data.news")]
    (mean,) = [name for name in rows[0] if name.endswith("support.mean")]
    assert sorted((row[news].lower(), float(row[mean]) <= 3) for row in rows) == [
        *[("false", False)] * 5,
        *[("true", True)] * 5,
    ]


def test_the_custom_phase_runs(cli, stub):
    page = fenced("societies.md")
    plugin = next(text for language, text in page if language == "python")
    Path("harvest.py").write_text(f"{plugin}\nprint('This must stay out of the JSON.')\n")
    Path("granary.yaml").write_text(next(text for _, text in page if "name: granary" in text))
    events = cli.json("run", "granary.yaml", "--plugin", "harvest.py", "--seed", 1)
    asked = [re.findall(r"your (\d+) sacks", prompt_of(body))[-1] for body in stub.requests]
    harvests = events[-1]["outcome"]["series"]["harvest"]
    assert sum(map(int, asked)) == sum(row["results"]["sacks"] for row in harvests) > 0
