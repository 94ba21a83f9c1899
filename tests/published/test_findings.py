"""The command that writes docs/findings.md, and the scripts that confirm what it says."""

import json
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.commands import shell
from tests.published import findings, namespaces, page
from tests.servers import needs

SCRIPTS = [
    pytest.param(
        script,
        id=script.stem,
        marks=[needs(server) for server in ("postgres", "redis", "mongo") if server in script.stem],
    )
    for script in sorted(Path(__file__).parent.glob("confirm/*_*.py"))
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_finding_is_confirmed_without_the_kit(script):
    done = shell(f"{sys.executable} {script}")

    assert done.returncode == 0 and done.stdout, done.stderr


@pytest.mark.parametrize("script", sorted(findings.EXPORTED.glob("*.py")), ids=lambda s: s.stem)
def test_an_exported_script_meets_its_fault(script):
    """Some depend on how threads are scheduled."""
    runs = (shell(f"{sys.executable} {script}") for _ in range(5))

    assert any(
        done.returncode == 1 and re.search(r"in steps|Timeout", done.stderr) for done in runs
    )


def test_the_page_is_made_of_the_kept_results_even_if_a_server_is_not_named(tmp_path, monkeypatch):
    committed = findings.PAGE.read_text()
    monkeypatch.setattr(findings, "PAGE", tmp_path / "findings.md")
    monkeypatch.setattr(namespaces, "POSTGRES", "")

    done = CliRunner().invoke(findings.main, ["PostgresSaver"])

    assert done.exit_code == 0 and "set CONFORMANCE_TEST_POSTGRES" in done.stderr
    assert findings.PAGE.read_text() == committed


def test_a_finding_with_no_headline_yet_comes_first():
    results = json.loads(findings.RESULTS.read_text())
    new = {"rule": "no-leaks", "message": "a <thread> leaks", "lines": [], "why": "implied"}
    results["google-adk SqliteSessionService"]["faults"].append(new)

    first = page.render([], results).partition("<summary>")[2]

    assert first.startswith("SqliteSessionService: a &lt;thread&gt; leaks")
