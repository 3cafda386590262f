"""The docs' programs run and say what they promise, and the docs' links lead somewhere."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "promised"),
    [
        ("hot_spots", ["19:04:00: hot spot 0 born", "around [52.516 13.378]", "hot spot 0 died"]),
        ("vessels", ["minute 4: tanker is core, label 0", "minute 6: tug is noise"]),
        ("embeddings", ["{0: 100, 1: 100, 2: 100}", "labels: [ 1 -1] unusual: [False  True]"]),
    ],
)
def test_example(name, promised, capsys):
    runpy.run_path(str(ROOT / "docs" / "examples" / f"{name}.py"))
    printed = capsys.readouterr().out
    assert [line for line in promised if line not in printed] == []


def test_the_readmes_program():
    text = (ROOT / "README.md").read_text(encoding="utf-8").replace("```", "")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "README", None, 0))
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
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
