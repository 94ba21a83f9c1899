"""The docs' examples run. A block's title says what to do with it: a file to save or patch, a
command that `passes` or `fails`, or the `output` of the last command."""

import re
from pathlib import Path

import pytest

from conformance.report import catalogue
from tests.commands import ROOT, shell

BLOCK = re.compile(r'^```(\w+) title="([^"]+)"\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = sorted(page for page in ROOT.glob("docs/**/*.md") if BLOCK.search(page.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page):
    done = None
    for language, title, body in BLOCK.findall(page.read_text()):
        if language == "sh":
            done = shell(body)
            assert done.returncode == {"passes": 0, "fails": 1}[title], done.stdout + done.stderr
        elif title == "output":
            assert body in done.stdout
        elif language == "diff":
            old, new = (
                "".join(line[1:] for line in body.splitlines(True) if line[0] == sign)
                for sign in "-+"
            )
            assert old in Path(title).read_text()
            Path(title).write_text(Path(title).read_text().replace(old, new))
        else:
            Path(title).write_text(body)
    assert done


def test_the_rules_page_is_the_catalogue():
    assert (ROOT / "docs/rules.md").read_text() == catalogue.markdown() + "\n"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
