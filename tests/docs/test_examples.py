"""The docs' programs run and say what they promise, and the docs' links lead somewhere."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "promised"),
    [
        ("hot_spots", ["19:04:00: hot spot 0 born", "around [52.516 13.378]", "hot spot 0 died"]),
        ("vessels", ["minute 4: tanker is core, label 0", "minute 6: tug is noise"]),
        ("frame", ["09:05: cluster 0 born", "{-1: ['ferry'], 0: ['tanker', 'barge', 'tug']}"]),
        ("request_handler", ["17 200 approve", "950 200 review", "n/a 400 the feature 'amount' is 'n/a'"]),
        ("embeddings", ["{0: 100, 1: 100, 2: 100}", "labels: [ 1 -1] unusual: [False  True]"]),
    ],
)
def test_example(name, promised, capsys):
    runpy.run_path(str(ROOT / "docs" / "examples" / f"{name}.py"))
    printed = capsys.readouterr().out
    assert [line for line in promised if line not in printed] == []


def test_the_spark_example():
    pytest.importorskip("pyspark")
    local = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    program = [sys.executable, ROOT / "docs" / "examples" / "spark.py"]
    printed = subprocess.check_output(program, env=os.environ | local, text=True, timeout=200)
    assert printed.splitlines() == ["pump-1: step 233 is noise"]


@pytest.mark.parametrize("page", ["README.md", "docs/stream.md"])
def test_a_pages_program(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace("```", "")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, None, 0))
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
